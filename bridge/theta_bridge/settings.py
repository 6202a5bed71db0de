"""Theta's part of Pi's settings files. They are read here, and not asked of Pi, so that a change needs no reload."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from theta_interp import codes
from theta_interp.budget import LIMITS
from theta_interp.diagnostics import Code, Diagnostic
from theta_interp.limits import DEFAULT_MEMORY_MB
from theta_interp.source import Source, Span, reason_of

if TYPE_CHECKING:
    from .engine.backend import Session

_T = TypeVar("_T")
_Rule = tuple[Callable[[Any], bool], str]


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < float("inf")


def _is_temporal(key: str, value: Any) -> bool:
    if key == "lostAfter":
        return _is_amount(value) and 2 <= value <= 86_400
    return key in ("address", "namespace", "remote") and isinstance(value, str) and value != ""


_COUNT: _Rule = (lambda value: _is_amount(value) and value >= 1 and value % 1 == 0, "a whole number, 1 or more")
_SWITCH: _Rule = (lambda value: isinstance(value, bool), "true or false")
_BUDGET: _Rule = (
    lambda value: isinstance(value, dict) and all(k in LIMITS and _is_amount(value[k]) for k in value),
    'an object with numbers for any of "requests", "tokens", "cost" and "seconds"',
)
_SECONDS: _Rule = (_is_amount, "a number of seconds, 0 or more")
_MODEL: _Rule = (lambda value: isinstance(value, str) and value != "", 'a model, as "provider/model"')
_DETAIL: _Rule = (lambda value: value in ("off", "counts", "names"), '"off", "counts" or "names"')
_ROLES: _Rule = (
    lambda value: isinstance(value, dict) and all(isinstance(model, str) and model for model in value.values()),
    'an object that gives each role a model, as in {"fast": "provider/model"}',
)
_TEMPORAL: _Rule = (
    lambda value: isinstance(value, dict) and all(_is_temporal(key, value[key]) for key in value),
    'an object with text for any of "address", "namespace" and "remote", and 2 or more seconds for "lostAfter"',
)

_PRICE_KEYS = ("input", "output", "cacheRead", "cacheWrite")


def _is_price(value: Any) -> bool:
    if isinstance(value, dict):
        return all(key in _PRICE_KEYS and _is_amount(amount) for key, amount in value.items())
    return _is_amount(value) and value == 0


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_notify(key: str, value: Any) -> bool:
    return (key in ("command", "urls") and _is_texts(value)) or (key == "command" and isinstance(value, str))


def _is_agent(name: str, value: Any) -> bool:
    from .acp.agents import is_setting  # few people have this setting

    return is_setting(name, value)


def _entries(is_valid: Callable[[str, Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(is_valid(key, entry) for key, entry in value.items())


_PRICES: _Rule = (
    _entries(lambda _, price: _is_price(price)),
    'an object that gives each model 0, or dollars a million tokens for "input", "output", "cacheRead", "cacheWrite"',
)
_NOTIFY: _Rule = (_entries(_is_notify), 'an object with a "command", as text or a list, or a list of "urls"')
_AGENTS: _Rule = (
    _entries(_is_agent),
    'an object such as {"name": {"command": "program", "args": ["--acp"]}}; an agent may also have "env", "state", '
    '"variables", "mode" and "silence"',
)
_SANDBOX: _Rule = (lambda value: value == "required", '"required"')
_OTEL: _Rule = (lambda value: isinstance(value, bool) or value == "content", 'true, false or "content"')


def _setting(default: _T, rule: _Rule) -> _T:
    return field(default_factory=lambda: default, metadata={"rule": rule})


@dataclass(slots=True)
class Values:
    """The keys of `theta`, which the files spell in camel case."""

    binder_model: str | None = _setting(None, _MODEL)
    scan_packages: bool = _setting(True, _SWITCH)
    scan_packages_max_files: int = _setting(2000, _COUNT)
    scan_packages_timeout_ms: int = _setting(2000, _COUNT)
    progress: str = _setting("names", _DETAIL)
    max_requests: int = _setting(0, _COUNT)
    memory_mb: int = _setting(DEFAULT_MEMORY_MB, _COUNT)
    patience: float = _setting(0, _SECONDS)
    models: Mapping[str, str] = _setting({}, _ROLES)
    journal: bool = _setting(True, _SWITCH)
    local_exec: bool = _setting(False, _SWITCH)
    budget: Mapping[str, float] = _setting({}, _BUDGET)
    run_tool: bool = _setting(False, _SWITCH)
    run_budget: Mapping[str, float] = _setting({"requests": 200, "cost": 5, "seconds": 3600}, _BUDGET)
    temporal: Mapping[str, Any] = _setting({}, _TEMPORAL)
    prices: Mapping[str, Any] = _setting({}, _PRICES)
    sandbox: str | None = _setting(None, _SANDBOX)
    notify: Mapping[str, Any] = _setting({}, _NOTIFY)
    agents: Mapping[str, Any] = _setting({}, _AGENTS)
    otel: bool | str = _setting(False, _OTEL)


_KEYS = {re.sub("_(.)", lambda found: found[1].upper(), each.name): each for each in fields(Values)}


@dataclass(slots=True)
class Settings:
    values: Values = field(default_factory=Values)
    paths: dict[str, tuple[Path, list[str]]] = field(default_factory=dict)  # by key: the file, and its entries
    packages: list[Path] = field(default_factory=list)  # those that Pi has installed from a folder
    sound: dict[Path, Source] = field(default_factory=dict)  # each file, as it last was JSON
    problems: list[Diagnostic] = field(default_factory=list)
    is_read: bool = False


def settings_files(session: Session) -> list[Path]:
    """The later one wins."""
    folders = [session.agent_dir, session.cwd / ".pi"] if session.trust == "yes" else [session.agent_dir]
    return [folder / "settings.json" for folder in folders]


def read_settings(session: Session, earlier: Settings) -> Settings:
    """A file that has broken since `earlier` counts as it was then, or a half-typed edit would lift a budget."""
    settings = Settings(is_read=True)
    for path in settings_files(session):
        _File(path, settings).read(earlier.sound.get(path))
    if (
        earlier.is_read
    ):  # these take a /reload, or a model could start a program, or leave its sandbox, by writing a file
        values, old = settings.values, earlier.values
        values.agents, values.notify, values.sandbox = old.agents, old.notify, values.sandbox or old.sandbox
    return settings


class _File:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._source = Source(path)

    def read(self, earlier: Source | None) -> None:
        try:
            self._source = Source(self._path, self._path.read_text("utf-8"))
            json.loads(self._source.text)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            self._report(codes.SETTINGS_UNREADABLE, "", reason=reason_of(error))
        except (ValueError, RecursionError) as error:
            self._report(codes.SETTINGS_INVALID_JSON, "", reason=error)
        else:
            earlier = self._source
        if earlier:
            self._source = self._settings.sound[self._path] = earlier
            self._read_root(json.loads(earlier.text))

    def _read_root(self, given: Any) -> None:
        if self._holds("(root)", given, isinstance(given, dict), "an object"):
            for key in ("thetaPaths", "loomPaths"):
                self._read_paths(key, given)
            self._read_values(given)
            for package in given.get("packages") if isinstance(given.get("packages"), list) else ():
                source = package.get("source") if isinstance(package, dict) else package
                if isinstance(source, str) and ":" not in source:
                    self._settings.packages.insert(0, absolute(source, self._path.parent))

    def _read_paths(self, key: str, given: dict[str, Any]) -> None:
        if key in given and self._holds(key, given[key], isinstance(given[key], list), "a list of paths"):
            self._settings.paths[key] = self._path, [entry for entry in given[key] if isinstance(entry, str)]
            for position, entry in enumerate(given[key]):
                if not isinstance(entry, str):
                    self._report(codes.SETTINGS_INVALID_ENTRY, key, key=f"{key}[{position}]")

    def _read_values(self, given: dict[str, Any]) -> None:
        seen: set[str] = set()
        for group in ("theta", "looms"):
            values = given.get(group, {})
            for key in _KEYS if self._holds(group, values, isinstance(values, dict), "an object") else ():
                is_valid, expected = _KEYS[key].metadata["rule"]
                if key in values and key in seen:
                    self._report(codes.SETTINGS_SHADOW, group, old=f"looms.{key}", new=f"theta.{key}")
                elif key in values and self._holds(f"{group}.{key}", values[key], is_valid(values[key]), expected):
                    seen.add(key)
                    self._set(_KEYS[key].name, values[key])

    def _set(self, name: str, value: Any) -> None:
        """An object is laid over the one that an earlier file has."""
        earlier = getattr(self._settings.values, name)
        setattr(self._settings.values, name, earlier | value if isinstance(earlier, dict) else value)

    def _holds(self, key: str, value: object, is_valid: bool, expected: str) -> bool:
        if not is_valid:
            details = {"key": key, "value": json.dumps(value)[:60], "expected": expected}
            self._report(codes.SETTINGS_VALUE_OUT_OF_RANGE, key.rpartition(".")[2], **details)
        return is_valid

    def _report(self, code: Code, near: str, /, **details: object) -> None:
        start = self._source.text.find(f'"{near}"')
        span = Span(self._source, start, start + len(near) + 2) if near and start >= 0 else Span(Source(self._path))
        self._settings.problems.append(Diagnostic.of(code, span, **details))


def absolute(written: str, base: Path) -> Path:
    """`~` stands for the home folder. `~user` is a name like any other."""
    is_home = written == "~" or written.startswith("~/")
    return Path(os.path.normpath(Path.home() / written[2:] if is_home else base / written))
