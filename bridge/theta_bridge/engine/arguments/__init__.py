"""Turns what a run is given into its arguments: as it is, as `name=value` pairs, or through a model."""

from __future__ import annotations

from collections.abc import Callable

from theta_bridge.messages import RunRequest
from theta_interp import codes
from theta_interp.check.header import takes_raw_text
from theta_interp.check.model import Module, Variable
from theta_interp.check.types import STRING, shapes
from theta_interp.diagnostics import listing
from theta_interp.effects import Fields
from theta_interp.run.parameters import validate_arguments
from theta_interp.schema.validation import InvalidError

from ..backend import MainBackend
from ..programs import Models, is_agent
from .binder import bind_by_model
from .echo import echo
from .pairs import BindingError, bind_pairs, split_pairs

_BLANKS = " \t\n\v\f\r"


async def bind(
    backend: MainBackend,
    module: Module,
    request: RunRequest,
    models: Models,
    binder: str | None,
    note: Callable[[str], None],
) -> Fields:
    """`binder` is the model for free text, unless the theta names its own. Raises `BindingError`."""
    header = module.header
    given = {**(request.arguments or {}), **_piped(request, header.params)}
    left = [parameter for parameter in header.params if parameter.name not in given]
    text = (request.text or " ".join(request.words)).strip(_BLANKS)
    pairs = _shell_pairs(request.words, header.params) if request.words else None
    is_typed = request.arguments is None and pairs is None and not given
    if not header.params and text:
        note(f"theta /{module.path.stem}: ignoring extra arguments — this theta takes no parameters")
    elif is_typed and takes_raw_text(header):
        return {header.params[0].name: text}
    elif header.params:
        pairs = split_pairs(text, header.params) if pairs is None else pairs
        may_be_in_context = is_typed and header.bind_context == "session" and left[0].default is None and not text
        if pairs is None or may_be_in_context:
            chosen = request.conditions.model
            wanted = (None if is_agent(chosen and models.find(chosen)) else chosen) or header.bind_model or binder
            given = await _bind_free_text(backend, module, left, text, wanted, models) | given
        else:
            needed = [each for each in header.params if each in left or each.name in dict(pairs)]
            given |= bind_pairs(pairs, needed)
    try:
        validate_arguments(given, header.params)
    except InvalidError as problem:
        raise BindingError(f"the arguments do not fit its `params:` — {problem}") from None
    try:
        line = echo(module, given)
    except InvalidError as problem:
        raise BindingError(f"a default in `params:` is not of its type — {problem}") from None
    if is_typed and header.params and header.bind_echo:
        note(line)
    return given


def _piped(request: RunRequest, parameters: list[Variable]) -> Fields:
    if not request.stdin:
        return {}
    name, text = request.stdin
    taker = [parameter for parameter in parameters if parameter.name == name]
    if not taker:
        raise _no_such(name, parameters)
    return (
        {name: text} if STRING in shapes(taker[0].type) else bind_pairs([(name, text.lstrip("\ufeff").strip())], taker)
    )


def _shell_pairs(words: list[str], parameters: list[Variable]) -> list[tuple[str, str]] | None:
    """A shell has taken the quotes away, so each word is one pair."""
    if not all("=" in word for word in words):
        return None
    pairs = [(name, value) for name, _, value in (word.partition("=") for word in words)]
    strangers = [name for name, _ in pairs if not any(parameter.name == name for parameter in parameters)]
    if strangers and strangers[0].isidentifier():
        raise _no_such(strangers[0], parameters)
    return None if strangers else pairs


def _no_such(name: str, parameters: list[Variable]) -> BindingError:
    return BindingError(f"there is no parameter `{name}`; it takes {listing(sorted(each.name for each in parameters))}")


async def _bind_free_text(
    backend: MainBackend, module: Module, wanted: list[Variable], text: str, reference: str | None, models: Models
) -> Fields:
    model = reference and models.find(reference)
    if reference and not model:
        problem = codes.BINDER_MODEL_UNRESOLVED
        reason = f"[{problem.name}] {problem.message.format(value=reference)}"
        raise BindingError(f"{reason}; free text needs a binder model, and `name=value` pairs do not")
    key = f"theta-binder-{module.path.stem}"
    backend.show_status(key, f"θ /{module.path.stem} reads its arguments · Esc stops")
    try:
        return await bind_by_model(backend, module, wanted, text, model)
    finally:
        backend.show_status(key, None)
