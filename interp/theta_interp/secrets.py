"""Keeps credentials out of what people commit or pass on: recordings, pages, reports and exported traces.

A mask is one word, such as `MASKED_GITHUB_TOKEN`, so that masked JSON, YAML or XML can still be read."""

from __future__ import annotations

import json
import os
import re
from base64 import b64encode
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from .labelled_secrets import labelled_in
from .sightings import sighted
from .source import read_from_disk
from .values import Json

MASK = re.compile(r"MASKED_[A-Z0-9_]+")

_SHORTEST = 6  # a shorter value would be found in ordinary text
_HEAD = 8  # from this length on, a secret is found inside a word too, and so is the start of one that was cut off
_ANCHOR = 4  # the tokens of one kind share this much of their start
_MANY_ANCHORS = 200  # from here on, it is quicker to look at each place in a text than to search for each
_CUT_OFF = re.compile(rf"[^\s…)]{{{_HEAD},500}}(?=[…)]|\Z)")  # as at the end of a label
_MOST_FOLDERS = 2000  # that are searched for `.env` files, nearest first

_SECRET_WORDS = "KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|COOKIE|WEBHOOK"
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORDS}|(?:^|_)(?:PASS|PAT|AUTH|SALT|DSN|JWT|BEARER)|_PWD?)(?:_|\d|$)")
_SETTING_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|ID|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|HEADER|HOST|DOMAIN|TTL|LIMIT|LENGTH)$"
    r"|(?<!WEBHOOK)_UR[LI]$|PUBLIC|^GIT_CONFIG_KEY"
)
_QUANTITY_NAME = re.compile(  # its number is no secret, as in TOKEN_BUDGET=100000
    r"(?:^|_)(?:MAX|MIN|NUM|PER|TOTAL|BUDGET|CAP|LIMIT|QUOTA|THRESHOLD|WINDOW|COUNT|SIZE|BYTES|ROUNDS|ITERATIONS|AGE|TTL"
    r"|TIMEOUT|INTERVAL|LIFETIME|DURATION|VALIDITY|EXPIR[A-Z]+|MS|SECS?|SECONDS|MINUTES)(?:_|$)"
)
_PLACEHOLDER = re.compile(
    r"(?i)(?:my|your)?[_-]?(?:password|secret|token|postgres|changeme|example|testing|default|enabled|disabled)"
    r"|\$[{(].*|\$[A-Z_]+|<.*>|\{.*\}|(.)\1*"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w+=-][\w+/=.-]*")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""", re.M
)

# The detectors of detect-secrets that go by a token's form. Its others go by entropy or by a keyword, and would mask
# commits and source code.
_DETECTORS = {
    "AWS_KEY": "aws.AWSKeyDetector",
    "AZURE_KEY": "azure_storage_key.AzureStorageKeyDetector",
    "DISCORD_TOKEN": "discord.DiscordBotTokenDetector",
    "GITHUB_TOKEN": "github_token.GitHubTokenDetector",
    "GITLAB_TOKEN": "gitlab_token.GitLabTokenDetector",
    "JWT": "jwt.JwtTokenDetector",
    "MAILCHIMP_KEY": "mailchimp.MailchimpDetector",
    "PYPI_TOKEN": "pypi_token.PypiTokenDetector",
    "SENDGRID_KEY": "sendgrid.SendGridDetector",
    "SLACK_TOKEN": "slack.SlackDetector",
    "SQUARE_SECRET": "square_oauth.SquareOAuthDetector",
    "STRIPE_KEY": "stripe.StripeDetector",
    "TELEGRAM_TOKEN": "telegram_token.TelegramBotTokenDetector",
    "TWILIO_KEY": "twilio.TwilioKeyDetector",
}
# What that library lacks, above all the keys of model providers.
_MORE_TOKENS = {
    "API_KEY": r"sk-(?:ant|or|proj|svcacct|admin)-[\w-]{20}|(?:sk-|gsk_|xai-|hf_|csk-|pplx-)[A-Za-z0-9]{30}",
    "GITHUB_TOKEN": r"github_pat_\w{40}",
    "GOOGLE_KEY": r"AIza[\w-]{35}|ya29\.[\w-]{30}|GOCSPX-[\w-]{20}",
    "NPM_TOKEN": r"npm_[A-Za-z0-9]{36}",
}
# Credentials that only their surroundings give away. The first group is the secret.
_IN_CONTEXT = [
    ("PASSWORD", r"://[^\s/:@]*:([^\s/@\"]+)@"),
    (
        "PRIVATE_KEY",
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr])*(?:Proc-Type:[^-]*-[\w,-]+)?([\w+/=\s\\]{40,})",
    ),
    ("TOKEN", r"(?i)authorization\W{1,6}(?:basic|bearer|token) ([\w.~+/-]{12,}=*)"),
    ("TOKEN", r"\bBearer ([\w.~+/-]{20,}=*)"),
    ("TOKEN", r"(?i)(?:_authToken=|x-api-key: ?)([\w.+/-]{16,}=*)"),
]
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m|bot)"  # after an escape or a colour code too
_SHOWN_ASSIGNMENT = rf"([A-Z0-9_]*(?:{_SECRET_WORDS})[A-Z0-9_]*)=(?:\\?[\"'])?([^\s\"'\\,;&]+)"


class Secrets:
    """The credentials that are known so far. It learns more from each value that it masks."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}  # by secret
        self._secrets: dict[str, str] = {}  # by mask
        self._namesakes: Counter[str] = Counter()

    @classmethod
    def of(cls, folder: Path, environment: Mapping[str, str] = os.environ) -> Secrets:
        """Those that are in force, and those that earlier runs have met."""
        secrets = cls.in_force(folder, environment)
        for name, secret in sighted():
            secrets._add(name, secret)
        return secrets

    @classmethod
    def in_force(
        cls, folder: Path, environment: Mapping[str, str] = os.environ, most_folders: int = _MOST_FOLDERS
    ) -> Secrets:
        """Those of the environment, and of the `.env` files in a folder, below it, and above it in its repository."""
        secrets = cls()
        for name, value in environment.items():
            if is_secret_name(name) and not _is_path(value):
                secrets._add(name, value)
        for name, value in _settings_near(folder, most_folders):
            if (is_secret_name(name) and not _is_path(value)) or _RANDOM.fullmatch(value):
                secrets._add(name, value)
            for password in re.findall(_IN_CONTEXT[0][1], value):
                secrets._add(f"{name}_PASSWORD", password)
        return secrets

    def mask(self, value: Json) -> Json:
        """A text, or a JSON value, without its secrets. One that is recognized in any part is masked in all."""
        finder = self._finder_for("\n".join(texts_in(value)), labelled_in(value))

        def mask_text(text: str) -> str:
            parts, done = [], 0
            for start, end, secret in finder.find(text):
                parts += [text[done:start], self._masks[secret]]
                done = end
            return "".join([*parts, text[done:]])

        return _with_texts(value, mask_text) if finder.secrets else value

    def names_in(self, text: str) -> list[str]:
        """What the secrets in a text are called: by their variables, or by their kinds.

        A label alone makes none here, since many a test has a made-up password."""
        found = (secret for start, end, secret in self._finder_for(text).find(text) if end - start == len(secret))
        return sorted({self._masks[secret].removeprefix("MASKED_") for secret in found})

    def names(self) -> dict[str, str]:
        """The name of each secret, by every spelling of it."""
        return {spelling: mask.removeprefix("MASKED_") for spelling, mask in self._masks.items()}

    def reveal(self, value: Json) -> Json:
        """The value with each mask that is known here turned back into its secret."""
        return _with_texts(value, lambda text: MASK.sub(lambda mask: self._secrets.get(mask[0], mask[0]), text))

    def _finder_for(self, text: str, labelled: Iterable[tuple[str, str]] = ()) -> _Finder:
        for name, secret in chain(_recognized_in(text), labelled):
            self._add(name, secret)
        anchors = {secret[:_ANCHOR] for secret in self._masks}
        if len(anchors) < _MANY_ANCHORS:
            anchors = {anchor for anchor in anchors if anchor in text}
        else:
            anchors = {text[start : start + _ANCHOR] for start in _places_of(anchors, text)}
        return _Finder([secret for secret in self._masks if secret[:_ANCHOR] in anchors])

    def _add(self, name: str, secret: str) -> None:
        secret = secret.strip()
        if len(secret) < _SHORTEST or secret in self._masks or MASK.search(secret) or _PLACEHOLDER.fullmatch(secret):
            return
        name = re.sub(r"[^A-Z0-9]", "_", name.upper())
        if secret.isdigit() and len(secret) < 10 and _QUANTITY_NAME.search(name):
            return
        mask = first = f"MASKED_{name}"
        while mask in self._secrets:  # so that a program can still tell two secrets apart
            self._namesakes[first] += 1
            mask = f"{first}_{self._namesakes[first] + 1}"
        self._secrets[mask] = secret
        for spelling in _spellings(secret):
            self._masks.setdefault(spelling, mask)


class _Finder:
    """Finds secrets by their first characters, so that thousands of them take no longer than a few."""

    def __init__(self, secrets: list[str]) -> None:
        self.secrets, self._known = sorted(secrets), set(secrets)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for secret in secrets:
            self._lengths[secret[:_ANCHOR]].add(len(secret))
        is_few = 0 < len(self._lengths) < _MANY_ANCHORS
        self._anchors = re.compile("|".join(map(re.escape, self._lengths))) if is_few else None

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start and the end of each secret in the text, and which it is."""
        end = 0
        for start in self._starts(text):
            if start >= end and (found := self._secret_at(text, start)):
                end, secret = found
                yield start, end, secret

    def _starts(self, text: str) -> Iterator[int]:
        if self._anchors:
            position = 0
            while anchor := self._anchors.search(text, position):
                yield anchor.start()
                position = anchor.start() + 1
        elif self.secrets:
            yield from _places_of(self._lengths, text)

    def _secret_at(self, text: str, start: int) -> tuple[int, str] | None:
        for length in sorted(self._lengths[text[start : start + _ANCHOR]], reverse=True):
            word = text[start : start + length]
            end = start + len(word)
            if word in self._known and (len(word) >= _HEAD or not text[end : end + 1].isalnum()):
                return end, word
        if cut := _CUT_OFF.match(text, start):
            index = bisect_left(self.secrets, cut[0])
            if index < len(self.secrets) and self.secrets[index].startswith(cut[0]):
                return cut.end(), self.secrets[index]
        return None


def _places_of(anchors: Container[str], text: str) -> Iterator[int]:
    return (start for start in range(len(text)) if text[start : start + _ANCHOR] in anchors)


def is_env_file(name: str) -> bool:
    """Whether a file of this name holds a project's private settings. An example of one does not."""
    words = name.lower().split(".")
    is_example = not {"example", "sample", "template", "dist"}.isdisjoint(words)
    return (words[:2] in (["", "env"], ["", "envrc"]) or words[1:][-1:] == ["env"]) and not is_example


def masked_like(model: Json, value: Json) -> Json:
    """`value`, with masks wherever `model` has them and is otherwise the same. It needs to know no secret."""
    if isinstance(model, str) and isinstance(value, str):
        return model if _is_masked_form(model, value) else value
    if isinstance(model, dict) and isinstance(value, dict):
        return {key: masked_like(model.get(key), item) for key, item in value.items()}
    if isinstance(model, list) and isinstance(value, list) and len(model) == len(value):
        return list(map(masked_like, model, value))
    return value


def _is_masked_form(masked: str, text: str) -> bool:
    """A mask stands for one word, unless it is that of a private key, or fills a pair of quotes."""
    first, *rest = MASK.split(masked)
    if not (rest and text.startswith(first)):
        return False
    start = len(first)
    for number, (mask, following) in enumerate(zip(MASK.findall(masked), rest, strict=True), 1):
        end = len(text) - len(following) if number == len(rest) else text.find(following, start + 1)
        word = text[start : max(start, end)]
        is_one_word = re.fullmatch(r"[^ ]+" if "PRIVATE_KEY" in mask else r"\S+", word)
        quote_mark = text[start - 1 : start]
        is_quoted = quote_mark in ("'", '"') and following.startswith(quote_mark) and re.fullmatch(r".+", word)
        is_other_mask = word != mask and MASK.search(word)
        if not (is_one_word or is_quoted) or is_other_mask or not text.startswith(following, end):
            return False
        start = end + len(following)
    return True


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper())) and not _SETTING_NAME.search(name.upper())


def _spellings(secret: str) -> set[str]:
    """The secret as programs print it: escaped for a language, a shell, a page or a URL, or within Base64."""
    data = secret.encode(errors="replace")
    found = {secret, *(line.strip() for line in secret.splitlines() if _RANDOM.fullmatch(line.strip()))}
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", secret):
        as_json = json.dumps(secret)[1:-1]
        found |= {as_json, as_json.replace("/", "\\/"), json.dumps(secret, ensure_ascii=False)[1:-1]}
        found |= {repr(secret)[1:-1], repr(secret + "'\"")[1:-4], repr(data)[2:-1]}
        found |= {secret.replace("'", quoted) for quoted in ("'\\''", "'\"'\"'", "''")}
        markup = secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        found |= {markup, *(markup.replace('"', "&quot;").replace("'", each) for each in ("'", "&#x27;", "&#39;"))}
        found |= {quote_plus(data), *(quote(data, safe) for safe in ("", "/", "!'()*"))}
        # Once more, as a trace shows arguments and as a log quotes a message.
        found |= {json.dumps(each, ensure_ascii=is_ascii)[1:-1] for each in found for is_ascii in (True, False)}
    for before in range(3) if len(data) >= _HEAD else ():  # only the characters that owe nothing to its neighbours
        found.add(b64encode(bytes(before) + data)[(0, 2, 3)[before] : (before + len(data)) * 4 // 3].decode())
    return found


def _is_path(value: str) -> bool:
    return value.startswith(("/", "./")) and os.path.exists(value)


def _settings_near(folder: Path, most_folders: int) -> Iterator[tuple[str, str]]:
    for path in _env_files_near(folder, most_folders):
        with suppress(OSError):
            text = read_from_disk(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")
            for name, double_quoted, single_quoted, bare in _ASSIGNMENT.findall(text):
                yield name, re.sub(r"\\(.)", r"\1", double_quoted.replace("\\n", "\n"))
                yield name, double_quoted or single_quoted or bare


def _env_files_near(folder: Path, most_folders: int) -> Iterator[Path]:
    try:
        folder = folder.absolute()
    except OSError:  # the current folder has been deleted
        return
    repository = next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), folder)
    pending = deque(dict.fromkeys([folder, *(each for each in folder.parents if each.is_relative_to(repository))]))
    for _ in range(most_folders):
        if not pending:
            return
        current = pending.popleft()
        with suppress(OSError), os.scandir(current) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False):
                    if current.is_relative_to(folder) and entry.name not in (".git", ".venv", "node_modules"):
                        pending.append(Path(entry))
                elif is_env_file(entry.name):
                    yield Path(entry)


def _recognized_in(text: str) -> Iterator[tuple[str, str]]:
    """The secrets that a text gives away by their form, each after a name for it."""
    data = text.encode("utf-8", "replace")
    assignment, forms = _forms()
    for name, value in assignment.findall(data):
        # As `env` and `sh -x` print them. Source code has calls and names there, which seldom have a digit.
        if is_secret_name(name.decode()) and re.search(rb"\d", value) and not re.search(rb"^/|[(\[]", value):
            yield name.decode(), value.decode()
    for name, form in forms:
        yield from ((name, found[1].decode()) for found in form.finditer(data))


@cache
def _forms() -> tuple[Any, list[tuple[str, Any]]]:
    """The patterns are compiled with RE2, which takes linear time on any text."""
    import re2

    tokens = list(_MORE_TOKENS.items())
    for name, detector in _DETECTORS.items():
        module, _, member = detector.partition(".")
        for each in getattr(import_module(f"detect_secrets.plugins.{module}"), member).denylist:
            flags = "i" if each.flags & re.IGNORECASE else ""
            pattern = each.pattern.removesuffix(r"(?!\w)").replace(",1024}", ",}")  # RE2 takes neither
            tokens.append((name, f"(?{flags}:{pattern})"))
    # A detector's pattern may end before the token does.
    forms = [(name, rf"{_WORD_START}((?:{token})[\w-]*)") for name, token in tokens] + _IN_CONTEXT
    return re2.compile(_SHOWN_ASSIGNMENT.encode()), [(name, re2.compile(form.encode())) for name, form in forms]


def texts_in(value: Json) -> Iterator[str]:
    """Every key and string in a value."""
    pending = [value]
    while pending:
        current = pending.pop()
        if isinstance(current, str):
            yield current
        elif isinstance(current, dict):
            pending += reversed([*current, *current.values()])
        elif isinstance(current, list | tuple):
            pending += reversed(current)


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_with_texts(key, change): _with_texts(item, change) for key, item in value.items()}
    return [_with_texts(item, change) for item in value] if isinstance(value, list | tuple) else value
