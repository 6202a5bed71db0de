"""Points package managers and compilers at a cache of the sandbox's own.

The person's caches stay read-only, since what an agent put there would later run unconfined.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

_FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "XDG_STATE_HOME": "state",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "POETRY_CACHE_DIR": "poetry",
    "PRE_COMMIT_HOME": "pre-commit",
    "MPLCONFIGDIR": "matplotlib",
    "npm_config_cache": "npm",
    "npm_config_devdir": "node-gyp",
    "npm_config_store_dir": "pnpm",
    "pnpm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "CARGO_HOME": "cargo",
    "CCACHE_DIR": "ccache",
    "CCACHE_TEMPDIR": "ccache/tmp",
    "SCCACHE_DIR": "sccache",
    "ZIG_GLOBAL_CACHE_DIR": "zig",
    "GRADLE_USER_HOME": "gradle",
    "DOTNET_CLI_HOME": "dotnet",
    "NUGET_PACKAGES": "nuget",
    "COMPOSER_CACHE_DIR": "composer",
    "BUNDLE_USER_CACHE": "bundler",
}
# Large downloads that tools look for in the cache, and only read.
_DOWNLOADS = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "CYPRESS_CACHE_FOLDER": "Cypress",
    "HF_HUB_CACHE": "huggingface/hub",
}


def cache_variables(cache: Path, temp: Path, usual: Mapping[str, str], has_network: bool) -> dict[str, str]:
    """The variables to set over the `usual` ones."""
    home = Path.home()
    variables = {name: f"{cache}/{folder}" for name, folder in _FOLDERS.items()}
    variables |= {name.upper(): variables[name] for name in _FOLDERS if name.upper() in usual}
    variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"), str(temp))
    for name, folder in _DOWNLOADS.items():
        downloaded = Path(usual.get("XDG_CACHE_HOME") or home / ".cache", folder)
        if name not in usual and os.path.isdir(downloaded):
            variables[name] = str(downloaded)
    if not has_network:  # these two can build from what the person has downloaded, with no write
        for name, default in (("CARGO_HOME", ".cargo"), ("GOMODCACHE", "go/pkg/mod")):
            if not os.path.isdir(cache / _FOLDERS[name] / ("registry" if name == "CARGO_HOME" else "cache")):
                variables[name] = usual.get(name) or str(home / default)
    if "UV_PYTHON_INSTALL_DIR" not in usual and not os.path.isdir(home / ".local/share/uv/python"):
        variables["UV_PYTHON_INSTALL_DIR"] = str(cache / "uv-python")
    flags = {
        "GOFLAGS": "-modcacherw",  # or the cache could not be deleted
        "MAVEN_OPTS": f"-Dmaven.repo.local={cache}/maven -Dmaven.repo.local.tail={home}/.m2/repository",
        "JAVA_TOOL_OPTIONS": f'-Djava.io.tmpdir="{temp}"',  # Java ignores TMPDIR
    }
    variables |= {name: f"{usual.get(name, '')} {added}".strip() for name, added in flags.items()}
    return {"UV_LINK_MODE": "copy", **variables}  # a hard link cannot leave the cache's mount


def cargo_settings() -> Path:
    """The person's settings for cargo, which it looks for in its cache."""
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml")
