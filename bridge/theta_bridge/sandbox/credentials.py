"""The credentials that a sandbox keeps out of sight: files, sockets and variables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from theta_interp.secrets import Secrets, is_env_file, is_secret_name

from .policy import matches

_IN_HOME = """
    .ssh .gnupg .netrc .authinfo .authinfo.gpg .git-credentials .git-credential-cache .password-store .pgpass .my.cnf
    .pki .aws .azure .boto .s3cfg .gsutil .oci .aliyun .kube .minikube .docker/config.json .vault-token .terraformrc
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .fly/config.yml .wrangler .netlify .railway
    .databrickscfg .snowflake .dbt/profiles.yml .kaggle .pypirc .cargo/credentials .cargo/credentials.toml
    .gem/credentials .m2/settings-security.xml .composer/auth.json
    .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens
    .claude .claude.json .codex .gemini .qwen .copilot .cursor .continue .pi/agent/auth.json .pi/agent/models.json
    .bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history .mozilla .thunderbird
    Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages
""".split()  # noqa: SIM905
_IN_CONFIG = """
    gcloud gh hub glab-cli git/credentials doctl hcloud scw rclone sops op heroku netlify .wrangler configstore stripe
    helm/repositories.yaml containers/auth.json pypoetry/auth.toml composer/auth.json temporalio github-copilot
    anthropic openai opencode google-chrome chromium BraveSoftware microsoft-edge Google/Chrome Firefox
""".split()  # noqa: SIM905
_IN_DATA = ["keyrings", "kwalletd", "opencode", "com.vercel.cli", "uv/credentials", "fish/fish_history", "atuin"]
_OF_SYSTEM = ["/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets", "/var/run/secrets"]
# Variables that move a store of credentials to another place.
_NAMING_FOLDERS = (
    "GNUPGHOME",
    "CLOUDSDK_CONFIG",
    "AZURE_CONFIG_DIR",
    "GH_CONFIG_DIR",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
)
_NAMING_FILES = re.compile(
    r"KUBECONFIG|NETRC|AWS_CONFIG_FILE|\w*(CREDENTIALS?|TOKEN|SECRET|PASSWORD|PASS|KEY)(_?FILE|_PATH)?"
)

# These are hidden only if they hold a secret. Their tools get a copy without it, through the variable.
_SETTINGS_FILES = {
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".config/git/config": "GIT_CONFIG_GLOBAL",
    ".gitconfig": "GIT_CONFIG_GLOBAL",
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    ".pip/pip.conf": "PIP_CONFIG_FILE",
    ".config/uv/uv.toml": "UV_CONFIG_FILE",
}
_OTHER_SETTINGS = """
    .profile .bashrc .bash_profile .zshrc .zshenv .zprofile .config/fish/config.fish
    .bash_aliases .bash_login .zlogin .zsh_aliases .aliases .exports .envrc .secrets .pam_environment
    .config/pnpm/rc .config/pnpm/auth.ini Library/Preferences/pnpm/rc .yarnrc .config/pypoetry/config.toml
    .yarnrc.yml .bunfig.toml .condarc .gradle/gradle.properties .m2/settings.xml .bundle/config .cargo/config.toml
""".split()  # noqa: SIM905
_IN_CHECKOUT = (".git/config", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".envrc", ".bundle/config", "uv.toml")
# A name that is given a literal value: `name=`, `name:`, `<name>`, or fish's `set -x name`.
_ASSIGNED = re.compile(r"""(?:([\w.-]+)[ \t]*[=:>][ \t]*|set +-\w*x\w* +(\w+) +)(?=["']?[^\s"'$/~]{8})""")
_URL_LOGIN = re.compile(r"(?<=://)(?:[^\s/:@]*:[^\s/@]+|[\w-]{20,})@")
_LONG_WORD = re.compile(r"(?=[\w+=-]*[A-Z\d])(?=[\w+=-]*[a-z])[\w+=-]{20}|[A-Z\d]{20}")
_AGENT_VARIABLES = ("SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "AWS_ACCESS_KEY_ID")

# The parts of Pi's folder that an agent may read. The rest has keys, settings, sessions and journals.
OPEN_IN_AGENT_DIR = ("bin", "skills", "prompts", "git", "npm", "theta", "theta-trees", "AGENTS.md")


def credential_paths(agent_dir: Path) -> Iterator[str]:
    """The paths that no sandbox may read unless its program says so. Some do not exist."""
    home = os.path.expanduser("~")
    configs = {f"{home}/.config", os.environ.get("XDG_CONFIG_HOME"), f"{home}/Library/Application Support"}
    data = {f"{home}/.local/share", os.environ.get("XDG_DATA_HOME")}
    for folders, names in (({home}, _IN_HOME), (configs, _IN_CONFIG), (data, _IN_DATA)):
        yield from (f"{folder}/{name}" for folder in folders if folder and os.path.isdir(folder) for name in names)
    yield str(agent_dir)
    yield from (path for path in _OF_SYSTEM if os.access(path, os.R_OK))
    yield from (str(key) for key in Path("/etc/ssh").glob("ssh_host_*_key") if os.access(key, os.R_OK))
    for name in filter(_NAMING_FILES.fullmatch, os.environ):
        yield from filter(os.path.isfile, os.environ[name].split(os.pathsep))
    yield from filter(os.path.isabs, (os.environ.get(name, "") for name in _NAMING_FOLDERS))
    yield from (f"{folder}/config.json" for folder in [os.environ.get("DOCKER_CONFIG")] if folder)
    yield from filter(holds_secret, (f"{home}/{name}" for name in (*_SETTINGS_FILES, *_OTHER_SETTINGS)))
    yield from env_files_in(home)
    # A store is often made of links into a folder of dotfiles.
    for store in (f"{home}/.ssh", f"{home}/.aws", agent_dir):
        with suppress(OSError), os.scandir(store) as entries:
            yield from (entry.path for entry in entries if entry.is_symlink() and entry.name not in OPEN_IN_AGENT_DIR)


def credentials_of(checkout: Path) -> list[str]:
    """The files at the top of a person's checkout that hold a secret."""
    return [*env_files_in(checkout), *filter(holds_secret, (f"{checkout}/{name}" for name in _IN_CHECKOUT))]


def env_files_in(folder: Path | str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if is_env_file(entry.name) and entry.is_file()]
    return []


def service_sockets() -> list[str]:
    """The sockets of services that would act for an agent outside its sandbox."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "/run")
    names = ["docker.sock", "podman/podman.sock", "bus", "dbus/system_bus_socket", "systemd/private"]
    found = [f"{folder}/{name}" for folder in ("/run", runtime) for name in names]
    return [*found, os.environ.get("SSH_AUTH_SOCK", ""), os.environ.get("TMUX", "").partition(",")[0]]


def holds_secret(path: str) -> bool:
    text = _text_of(path)
    return _without_secrets(text) != text


def cleaned_settings() -> Iterator[tuple[Path, str, str]]:
    """Each settings file that holds a secret, with the variable that names a copy, and the copy's text."""
    for name, variable in _SETTINGS_FILES.items():
        path = Path.home() / name
        if holds_secret(str(path)):
            yield path, variable, _without_secrets(_text_of(str(path)))


def without_secret_variables(variables: Mapping[str, str], passed: Sequence[str], agent_dir: Path) -> dict[str, str]:
    """The variables that a sandbox gets. A URL stays, without its login, and a proxy's stays whole."""
    kept = {}
    for name, value in variables.items():
        if matches(name, passed) or name.lower().endswith("_proxy"):
            kept[name] = value
        elif name not in _named_by_pi(agent_dir) or value.startswith("/"):
            public = _URL_LOGIN.sub("", value)
            if not _is_secret(name, public):
                kept[name] = public
            elif name.startswith("GIT_CONFIG_VALUE_"):  # git refuses to run with one missing
                kept[name] = ""
    return kept


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    if name in _AGENT_VARIABLES or is_secret_name(name):
        return True
    may_be_token = not value.startswith("/") and _LONG_WORD.search(value)  # loading the forms takes 80 ms
    return bool(may_be_token) and Secrets().mask(value) != value


@cache
def _named_by_pi(agent_dir: Path) -> set[str]:
    """The variables from which Pi's own files take keys and headers, whatever their names."""
    text = "".join(_text_of(str(agent_dir / name)) for name in ("models.json", "auth.json", "mcp.json"))
    return {*re.findall(r"\$\{?(\w+)", text), *re.findall(r'"(?:apiKey|key)"\s*:\s*"(\w+)"', text)} - {"USER"}


@lru_cache(maxsize=32)
def _without_secrets(text: str) -> str:
    def is_secret(line: str) -> bool:
        names = [name for found in _ASSIGNED.findall(line) for name in found if name.lower() != "signingkey"]
        return any(map(is_secret_name, names)) or bool(re.search(r"(?i)authorization:", line))

    return _URL_LOGIN.sub("", "".join(line for line in text.splitlines(keepends=True) if not is_secret(line)))


def _text_of(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, errors="replace") as file:
            return file.read()
    return ""
