"""Reads a typed answer out of what a model has really sent."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from ..check.types import STRING, Type, shapes
from ..effects.turns import ANSWER_PREFIX
from ..javascript import to_units
from ..schema.leniency import unquoted
from ..schema.lowering import answer_schema, is_enveloped, lower, slug
from ..schema.validation import InvalidError, check_depth, validate
from ..schema.wire import parse_json
from ..values import Json, Ok, Value, equal

# Some chat templates write the opening tag themselves, so the reply has only the closing one.
_THOUGHTS = re.compile(
    r"\A\s*<(think|thinking|reasoning|thought)>.*?(?:</\1>|\Z)\s*|\A(?:(?!<think>).)*?</think>\s*\n", re.S | re.I
)
_FENCE = re.compile(r"```[A-Za-z0-9]*\s(.*?)```", re.S)
_OPENER = re.compile(r"[\[{]")
_CODE_BEFORE = re.compile(r"(?:[A-Za-z0-9_(\])]|= ?)\Z")
_INTRODUCTION = re.compile(r"[:\n][\s`*]*\Z")  # which an empty value needs, as it says that there is nothing to report
# Words by which a reply may disown the JSON that it quotes. Asking again costs one request, and a wrong yes costs more.
_DISOWNING = re.compile(r"(?i)\b(not|cannot|unable|reject\w*|refus\w*|previous|earlier|example|\w+n['’]t)\b")
_MOST_OPENERS = 200  # in prose, where each may cost a pass over the rest


class Form:
    """The type of a query's answer, and the tool through which the model gives it."""

    def __init__(self, type_: Type) -> None:
        self.type = type_

    @cached_property
    def tool(self) -> dict[str, Json]:
        return self._tool("Gives your final answer to the latest request. Call it once, when the work is done.")

    @property
    def tool_among_others(self) -> dict[str, Json]:
        return self._tool(
            "Gives your final answer, once the work is done. Call it only if the latest request names it."
        )

    def _tool(self, purpose: str) -> dict[str, Json]:
        schema = answer_schema(self.type)
        return {
            "name": f"{ANSWER_PREFIX}respond_{slug(lower(self.type))}",
            # Pi sends Anthropic no description at a schema's root.
            "description": f"{purpose}\n{schema.get('description', '')}".rstrip(),
            "parameters": schema,
        }

    @property
    def instruction(self) -> str:
        schema = json.dumps(self.tool["parameters"], indent=2, ensure_ascii=False)
        otherwise = or_as_json(self.tool["parameters"]["properties"])
        return f"Answer by calling `{self.tool['name']}`, with arguments that fit this schema:\n{schema}\n{otherwise}"

    def read_calls(self, calls: list[Json]) -> Value:
        """The first valid one of a reply's answers. Raises the first one's `InvalidError`."""
        is_wrapped = is_enveloped(self.type)
        return self._first_valid(
            [each.get("value", each) if is_wrapped and isinstance(each, dict) else each for each in calls]
        )

    def read_prose(self, prose: str, is_lenient: bool = False) -> Ok | None:
        """Prose counts as the answer if it holds one JSON value of the type, or if the type is plain text."""
        text, is_text = without_thoughts(prose), shapes(self.type) == (STRING,)
        found: list[Value] = []
        for given in json_in(text, is_text, is_lenient):
            is_wrapped = is_enveloped(self.type) and isinstance(given, dict) and list(given) == ["value"]
            readings = [given["value"]] if is_wrapped else []
            if not is_text:  # a text keeps its quotes
                readings.append(given)
            if readings:
                with suppress(InvalidError):
                    found.append(self._first_valid(readings))
        if found and all(equal(found[0], other) for other in found):
            return Ok(found[0])
        return Ok(to_units(text)) if is_text and text.strip() else None

    def _first_valid(self, readings: list[Json]) -> Value:
        for reading in readings:
            with suppress(InvalidError):
                return validate(reading, self.type)
        problems = []
        for reading in readings:
            try:
                check_depth(reading)
                return validate(unquoted(reading, self.type), self.type)
            except InvalidError as problem:
                problems.append(problem)
        raise problems[0]


def or_as_json(keys: Iterable[str], outline: str = "%s") -> str:
    """A local model's chat template may drop the tools. Unless it is shown the keys, a small one copies the schema."""
    fields = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: ..." for key in keys)
    return "If you cannot call it, reply with JSON alone, in the form " + outline % f"{{{fields}}}"


def without_thoughts(prose: str) -> str:
    return _THOUGHTS.sub("", prose, count=1)


def json_in(prose: str, is_whole: bool = False, is_lenient: bool = False) -> list[Json]:
    """The JSON that a reply is, bare or in a fence. Unless it `is_whole`, else all that stands among its sentences."""
    whole = _FENCE.fullmatch(prose.strip())
    found = list(_parsed([prose, whole[1]] if whole else [prose]))
    if found or is_whole:
        return found
    texts = [text for text in _FENCE.findall(prose) if list(_parsed([text]))] or list(_bracketed(prose, is_lenient))
    if texts and not is_lenient and _disowns(prose, texts):
        return []
    return list(_parsed(texts))


def _disowns(prose: str, texts: list[str]) -> bool:
    for text in texts[:_MOST_OPENERS]:
        prose = prose.replace(text, " ")
    return bool(_DISOWNING.search(prose))


def _parsed(texts: Iterable[str]) -> Iterator[Json]:
    for text in texts:
        with suppress(ValueError):
            yield parse_json(text)


def _bracketed(prose: str, is_lenient: bool) -> Iterator[str]:
    """The outermost arrays and objects. Nothing inside broken JSON counts, since it is only a part of the answer."""
    position = 0
    for _ in range(_MOST_OPENERS):
        opener = _OPENER.search(prose, position)
        if not opener:
            return
        try:
            position = json.JSONDecoder().raw_decode(prose, opener.start())[1]
        except json.JSONDecodeError as error:
            if '"' in prose[opener.start() : error.pos + 1] or error.pos >= len(prose.rstrip()):
                return
            position = max(error.pos, opener.end())
        except (ValueError, RecursionError):
            return
        else:
            if is_lenient or _stands_apart(prose, opener.start(), position):
                yield prose[opener.start() : position]


def _stands_apart(prose: str, start: int, end: int) -> bool:
    """Tells an answer from code that a sentence quotes, such as `items[0]`, or "the default is []"."""
    before = prose[max(0, start - 40) : start]
    if prose[start + 1 : end - 1].strip():
        return not _CODE_BEFORE.search(before)
    return bool(_INTRODUCTION.search(before))
