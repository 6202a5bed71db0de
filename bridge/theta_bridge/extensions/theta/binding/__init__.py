"""Chooses how a command's text becomes arguments: as it is, as pairs, or through a model."""

from __future__ import annotations

from theta_interp import codes
from theta_interp.check.header import takes_raw_text
from theta_interp.check.model import Module
from theta_interp.diagnostics import Diagnostic
from theta_interp.schema.validation import InvalidError
from theta_interp.source import Source, Span

from ....pi import Pi
from ....pi.link import Json
from .. import notes
from ..environment import find_model
from .binder import bind_by_model
from .echo import echo
from .pairs import BindingError, bind_pairs, split_pairs


async def bind(pi: Pi, module: Module, text: str, models: list[str], binder_model: str | None) -> Json:
    """Raises `BindingError`."""
    header, name = module.header, module.path.stem
    if not header.params:
        if text:
            notes.note(pi, f"theta /{name}: ignoring extra arguments — this theta takes no parameters")
        return {}
    if takes_raw_text(header):
        return {header.params[0].name: text}
    pairs = split_pairs(text, header.params)
    may_be_in_context = header.bind_context == "session" and header.params[0].default is None and not text
    if pairs is not None and not may_be_in_context:
        arguments = bind_pairs(pairs, header.params)
    else:
        wanted = header.bind_model or binder_model
        model = wanted and find_model(wanted, models)
        if wanted and not model:
            notes.report(pi, Diagnostic.of(codes.BINDER_MODEL_UNRESOLVED, Span(Source(module.path)), value=wanted))
            raise BindingError("free text needs a binder model; `name=value` pairs do not")
        pi.ui.status(key := f"theta-binder-{name}", f"θ /{name} reads its arguments · Esc stops")
        try:
            arguments = await bind_by_model(pi, module, text, model)
        finally:
            pi.ui.status(key, None)
    try:
        line = echo(module, arguments)
    except InvalidError as problem:
        raise BindingError(f"a default in `params:` is not of its type — {problem}") from None
    if header.bind_echo:
        notes.note(pi, line)
    return arguments
