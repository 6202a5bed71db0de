"""The signatures of all that is built in: methods, functions and tools. The checker, the runtime's argument checks
and the editor all read these tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from inspect import getdoc
from typing import Any

from msgspec import inspect

from ..effects import REQUESTS, Request
from ..effects.request import outcome_type
from ..effects.tools import Spent
from .error_types import ERROR_TYPES, result_of
from .types import (
    AGENT,
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    PRIMITIVES,
    STRING,
    UNKNOWN,
    ArrayType,
    EnumType,
    Field,
    MapType,
    ObjectType,
    Primitive,
    ResultType,
    Shape,
    Type,
    base_of,
    describe,
    one_of,
    uncertain,
    union,
)

ELEMENT = Primitive("T")  # stands for the type of a receiver's elements or fields, or for a type argument
GIVEN = Primitive("U")  # stands for the type that a lambda gives, or that an array's elements hold
TEST, TRANSFORM, KEY = (Primitive(f"(x: T, i?) => {gives}") for gives in ("boolean", "U", "key"))
LIST, FOLD = Primitive("(x: T, i?) => array<U>"), Primitive("(sum: U, x: T, i?) => U")
LAMBDAS = (TEST, TRANSFORM, KEY, LIST, FOLD)
_MAP = MapType(ELEMENT)
_STRINGS = ArrayType(STRING)
_SAME = ArrayType(ELEMENT)
_GROUPS = ArrayType(union([STRING, NULL]))


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """`parameters` is None for a property. A `variadic` one takes its last parameter any number of times."""

    name: str
    parameters: tuple[Field, ...] | None
    returns: Type
    doc: str
    variadic: bool = False
    span = None

    def __str__(self) -> str:
        parameters = [f"{p.name}{'?' * p.optional}: {describe(p.type)}" for p in self.parameters or ()]
        listed = "" if self.parameters is None else f"({', '.join(parameters + ['…'] * self.variadic)})"
        return f"{self.name}{listed}: {describe(self.returns)}"


def _fields(types: dict[str, Type]) -> tuple[Field, ...]:
    """A trailing underscore marks a parameter that may be left out."""
    return tuple(Field(n.rstrip("_"), t, n.rstrip("_"), optional=n.endswith("_")) for n, t in types.items())


def _takes(name: str, returns: Type, doc: str, /, **parameters: Type) -> Signature:
    return Signature(name, _fields(parameters), returns, doc)


def _argument(**types: Type) -> ObjectType:
    return ObjectType("", {field.name: field for field in _fields(types)})


def _type_of(declared: inspect.Type) -> Type:
    """The Theta type of a part of an effect's declaration. There, None only marks what may be left out."""
    match declared:
        case inspect.UnionType(types=members):
            types = [_type_of(member) for member in members if not isinstance(member, inspect.NoneType)]
            return NUMBER if NUMBER in types else union(types)
        case inspect.ListType(item_type=item):
            return ArrayType(_type_of(item))
        case inspect.DictType(value_type=item):
            return MapType(_type_of(item))
        case inspect.LiteralType(values=words):
            return one_of(*map(str, words))
        case inspect.StructType(fields=fields):
            return ObjectType(
                "", {f.name: Field(f.name, _type_of(f.type), f.name, optional=f.default is None) for f in fields}
            )
    return {inspect.StrType: STRING, inspect.IntType: INTEGER, inspect.FloatType: NUMBER, inspect.BoolType: BOOLEAN}[
        type(declared)
    ]


def _value_of(request: type[Request[Any]]) -> Type:
    outcome = inspect.type_info(outcome_type(request))
    assert isinstance(outcome, inspect.StructType)
    return _type_of(outcome.fields[0].type)


def _tools(manner: str) -> Iterator[Signature]:
    for request in (each for each in REQUESTS.values() if each.tool == manner):
        argument = _type_of(inspect.type_info(request))
        assert isinstance(argument, ObjectType)
        parameters = _fields({"argument": argument}) if manner == "with an object" else tuple(argument.fields.values())
        yield Signature(request.kind, parameters, result_of(_value_of(request)), getdoc(request) or "")


def _table(*signatures: Signature) -> dict[str, Signature]:
    return {signature.name: signature for signature in signatures}


METHODS = {
    "string": _table(
        Signature("length", None, INTEGER, "The number of UTF-16 code units."),
        _takes("toLowerCase", STRING, "The text in lower case."),
        _takes("toUpperCase", STRING, "The text in upper case."),
        _takes("trim", STRING, "The text without white space at either end."),
        _takes("trimStart", STRING, "The text without white space at its start."),
        _takes("trimEnd", STRING, "The text without white space at its end."),
        _takes("startsWith", BOOLEAN, "Whether the text begins with `prefix`.", prefix=STRING),
        _takes("endsWith", BOOLEAN, "Whether the text ends with `suffix`.", suffix=STRING),
        _takes("includes", BOOLEAN, "Whether `part` occurs in the text.", part=STRING),
        _takes("split", _STRINGS, "The pieces between separators; an empty one parts every unit.", separator=STRING),
        _takes("replace", STRING, "The text with every `old` replaced. Both are plain text.", old=STRING, new=STRING),
        _takes("slice", STRING, "From `start` up to `end`; negatives count from the end.", start=INTEGER, end_=INTEGER),
        _takes("indexOf", INTEGER, "Where `part` first occurs, or -1.", part=STRING, start_=INTEGER),
        _takes("repeat", STRING, "The text `count` times over.", count=INTEGER),
        _takes("padStart", STRING, "The text, filled from the left to `length`.", length=INTEGER, fill_=STRING),
        _takes("padEnd", STRING, "The text, filled from the right to `length`.", length=INTEGER, fill_=STRING),
        _takes("lines", _STRINGS, "The lines, without their LF or CRLF. A final line break starts no new line."),
        _takes("toInteger", result_of(INTEGER), "The whole number that the trimmed text spells in decimal."),
        _takes("toNumber", result_of(NUMBER), "The finite number that the trimmed text spells in decimal."),
        _takes("toString", STRING, "The text itself."),
        _takes("search", INTEGER, "Where the regular expression first matches, or -1.", pattern=STRING),
        _takes("match", uncertain(union([_GROUPS, NULL])), "The first match and its groups, or null.", pattern=STRING),
        _takes("matchAll", uncertain(ArrayType(_GROUPS)), "Every match, each with its groups.", pattern=STRING),
        _takes("replaceMatches", STRING, "Replaces every match; `$1` is a group.", pattern=STRING, replacement=STRING),
    ),
    "number": _table(
        _takes("toString", STRING, "The number as JavaScript prints it."),
        _takes("toFixed", STRING, "The number with exactly `digits` decimals.", digits_=INTEGER),
        _takes("floor", INTEGER, "Rounded down."),
        _takes("ceil", INTEGER, "Rounded up."),
        _takes("round", INTEGER, "Rounded to the nearest integer; a half goes up."),
        _takes("abs", ELEMENT, "The number without its sign."),
    ),
    "array": _table(
        Signature("length", None, INTEGER, "The number of elements."),
        _takes("join", STRING, "The strings, with `separator` between them.", separator=STRING),
        _takes("includes", BOOLEAN, "Whether an element equals `value`.", value=UNKNOWN),
        _takes("indexOf", INTEGER, "The index of the first element that equals `value`, or -1.", value=UNKNOWN),
        _takes("slice", _SAME, "From `start` up to `end`; negatives count from the end.", start=INTEGER, end_=INTEGER),
        _takes("concat", _SAME, "These elements, then those of `other`.", other=ArrayType(UNKNOWN)),
        _takes("append", _SAME, "These elements, then `value`.", value=UNKNOWN),
        _takes("sorted", _SAME, "The numbers or strings in rising order."),
        _takes("reversed", _SAME, "The elements, last first."),
        _takes("unique", _SAME, "The first of each set of equal elements."),
        _takes("map", ArrayType(GIVEN), "What `each` gives for each element.", each=TRANSFORM),
        _takes("filter", _SAME, "The elements that pass the test.", test=TEST),
        _takes("flatMap", ArrayType(GIVEN), "The arrays that `each` gives, joined into one.", each=LIST),
        _takes("some", BOOLEAN, "Whether any element passes the test.", test=TEST),
        _takes("every", BOOLEAN, "Whether all elements pass the test.", test=TEST),
        _takes("find", union([ELEMENT, NULL]), "The first element that passes the test, or null.", test=TEST),
        _takes("findIndex", INTEGER, "The index of the first element that passes the test, or -1.", test=TEST),
        _takes("reduce", GIVEN, "Folds the elements into one value, from `first`.", step=FOLD, first=GIVEN),
        _takes("sortedBy", _SAME, "In a stable order, by a number, a string, an enum or an array of those.", key=KEY),
        _takes("uniqueBy", _SAME, "The first element of each key.", key=KEY),
        _takes("groupBy", MapType(_SAME), "The elements by their key, which is a string or an enum.", key=KEY),
        _takes("flat", ArrayType(GIVEN), "The elements of these arrays, in one array."),
        _takes("chunks", ArrayType(_SAME), "The elements, in arrays of `size`. The last may be shorter.", size=INTEGER),
        _takes(
            "zip",
            ArrayType(ObjectType.of("", first=ELEMENT, second=GIVEN)),
            "Each element with the one at its position in `other`, which must be as long.",
            other=ArrayType(UNKNOWN),
        ),
        _takes("toMap", MapType(GIVEN), "A map of these `{ key, value }` entries. Of equal keys, the last wins."),
        _takes("sum", ELEMENT, "The sum of the numbers."),
        _takes("oks", ArrayType(GIVEN), "The values of the Results that are `Ok`."),
        _takes("errs", ArrayType(GIVEN), "The errors of the Results that are `Err`."),
    ),
    "map": _table(
        Signature("length", None, INTEGER, "The number of keys."),
        _takes("get", union([ELEMENT, NULL]), "The value of `key`, or null.", key=STRING),
        _takes("has", BOOLEAN, "Whether `key` is there.", key=STRING),
        _takes("set", _MAP, "A new map, in which `key` has `value`.", key=STRING, value=UNKNOWN),
        _takes("remove", _MAP, "A new map, without `key`.", key=STRING),
        _takes("keys", _STRINGS, "The keys, in the order in which they were added."),
        _takes("values", _SAME, "The values, in the order of their keys."),
        _takes("entries", ArrayType(ObjectType.of("", key=STRING, value=ELEMENT)), "Each key with its value."),
    ),
    "boolean": _table(_takes("toString", STRING, '`"true"` or `"false"`.')),
    "enum": _table(_takes("toString", STRING, "The variant's wire name.")),
    "Result": _table(
        _takes("isOk", BOOLEAN, "Whether it is `Ok`."),
        _takes("isErr", BOOLEAN, "Whether it is `Err`."),
    ),
    "Agent": _table(
        _takes(
            "fork",
            AGENT,
            "A new agent that has heard all that this one has. It may change `cwd` and `model`.",
            changes_=UNKNOWN,
        )
    ),
    "object": _table(
        _takes("keys", _STRINGS, "The names of the fields, in the schema's order."),
        _takes("values", _SAME, "The values of the fields, in the schema's order."),
        _takes("has", BOOLEAN, "Whether there is a field called `name`.", name=STRING),
    ),
}

METHODS["QueryError"] = METHODS["object"] | _table(_takes("describe", STRING, "One line, with the innermost cause."))

FUNCTIONS = _table(
    _takes(
        "range", ArrayType(INTEGER), "The integers from `start` up to, not with, `end`.", start=INTEGER, end=INTEGER
    ),
    Signature("min", _fields({"a": NUMBER, "b": NUMBER}), ELEMENT, "The smallest of the numbers.", variadic=True),
    Signature("max", _fields({"a": NUMBER, "b": NUMBER}), ELEMENT, "The largest of the numbers.", variadic=True),
    _takes(
        "to_json",
        STRING,
        "The value as JSON, with wire names; compact unless `indent` is given.",
        value=UNKNOWN,
        indent_=INTEGER,
    ),
    _takes("parse_json", result_of(ELEMENT), "Reads and validates JSON: `parse_json<T>(text)`.", text=STRING),
    _takes(
        "from_json", result_of(ELEMENT), "Reads another program's JSON, and drops fields that `T` lacks.", text=STRING
    ),
    _takes("from_yaml", result_of(ELEMENT), "Reads YAML as the type says: `from_yaml<T>(text)`.", text=STRING),
    _takes("from_toml", result_of(ELEMENT), "Reads TOML as the type says: `from_toml<T>(text)`.", text=STRING),
    _takes("from_csv", result_of(ELEMENT), "Reads rows by their header: `from_csv<array<Row>>(text)`.", text=STRING),
    _takes("from_xml", result_of(ELEMENT), "Reads the root element: `from_xml<T>(text)`.", text=STRING),
    _takes("to_csv", STRING, "The objects as CSV, with a header. No cell becomes a formula.", rows=ArrayType(UNKNOWN)),
    _takes("to_yaml", STRING, "The value as YAML, with wire names.", value=UNKNOWN),
    _takes(
        "set_json",
        result_of(STRING),
        "The JSON text with `value` at a path of keys and positions. All else in it is kept.",
        text=STRING,
        path=ArrayType(UNKNOWN),
        value=UNKNOWN,
    ),
    _takes(
        "format_time",
        STRING,
        'A time with strftime\'s codes, such as `"%F"`. It is in UTC, or in a `zone` such as `"Europe/Berlin"`.',
        ms=NUMBER,
        format=STRING,
        zone_=STRING,
    ),
    _takes("log", NULL, "Shows a value with its line. Adding one voids no journal or recording.", value=UNKNOWN),
    _takes("run_id", STRING, "The id of this run."),
    _takes("temp_dir", STRING, "The run's own folder for scratch files, which goes when the run has succeeded."),
    _takes(
        "open_items",
        ArrayType(_argument(title=STRING, text=STRING, section=STRING, id=STRING)),
        "The open items of a Markdown checklist, each with all that lies beneath it.",
        markdown=STRING,
    ),
    _takes("tick_items", STRING, "The checklist with the items of these `ids` ticked.", markdown=STRING, ids=_STRINGS),
    _takes("landed_tasks", _STRINGS, "The `Theta-Task` of each commit in a log that is not reverted.", commits=STRING),
    _takes(
        "tick_landed",
        STRING,
        "The checklist with its ticks put right by git's log of the tasks, and by people's edits to it.",
        markdown=STRING,
        commits=STRING,
        edits=STRING,
    ),
    _takes("now", INTEGER, "Milliseconds since 1970."),
    _takes("usage", _value_of(Spent), "What the run has spent so far."),
    _takes("run_report", result_of(STRING), "The run's report so far, as Markdown that fits a pull request."),
    _takes("sleep", NULL, "Waits for `ms` milliseconds.", ms=NUMBER),
)

READERS = ("parse_json", "from_json", "from_yaml", "from_toml", "from_csv", "from_xml")  # each takes a type
WRITERS = {"to_json": 0, "to_yaml": 0, "to_csv": 0, "set_json": 2}  # with the position of the value that is written
EFFECTS = ("now", "sleep", "usage", "run_report", "log", "run_id", "temp_dir")

# These act on the conversation, take positional arguments, and win over a Pi tool of the same name.
SESSION_TOOLS = _table(*_tools("on the conversation"))
# Theta's own tools that take one object. A Pi tool of the same name wins.
THETA_TOOLS = _table(*_tools("with an object"))


def pi_tool(name: str, doc: str, argument: Type) -> Signature:
    return _takes(name, result_of(STRING), doc, argument=argument)


PI_TOOLS = _table(
    pi_tool("read", "Reads a file.", _argument(path=STRING, offset_=NUMBER, limit_=NUMBER)),
    pi_tool("bash", "Runs a shell command. `timeout` is in seconds.", _argument(command=STRING, timeout_=NUMBER)),
    pi_tool("write", "Writes a file.", _argument(path=STRING, content=STRING)),
    pi_tool(
        "edit",
        "Replaces exact text in a file.",
        _argument(
            path=STRING, edits_=ArrayType(_argument(oldText=STRING, newText=STRING)), oldText_=STRING, newText_=STRING
        ),
    ),
    pi_tool(
        "grep",
        "Searches the contents of files.",
        _argument(
            pattern=STRING, path_=STRING, glob_=STRING, ignoreCase_=BOOLEAN, literal_=BOOLEAN,
            context_=NUMBER, limit_=NUMBER,
        ),
    ),
    pi_tool("find", "Finds files by a glob.", _argument(pattern=STRING, path_=STRING, limit_=NUMBER)),
    pi_tool("ls", "Lists a folder.", _argument(path_=STRING, limit_=NUMBER)),
)  # fmt: skip

SANDBOX_KEYS = {
    "write": "Further paths that may be written.",
    "read": "Paths that may be read, though the sandbox would hide them.",
    "env": "Secret variables that are passed on.",
    "tools": "Tools that may run, though they cannot be confined.",
    "network": "`false` takes the network away.",
}
_SANDBOX = _argument(**{f"{key}_": BOOLEAN if key == "network" else _STRINGS for key in SANDBOX_KEYS})

# The keys of `with { … }` after a call or a query.
CALL_OPTIONS = _table(
    Signature("cwd", None, STRING, "The folder to work in, from the caller's own."),
    Signature("model", None, STRING, "The model, as `provider/model`, or a role such as `fast`."),
    Signature("system", None, STRING, "The subagent's system prompt."),
    Signature("thinking", None, STRING, "The thinking level."),
    Signature("images", None, _STRINGS, "Image files that the model is shown with this query."),
    Signature("on", None, STRING, "The queue of the workers that make this call."),
    Signature("timeout", None, NUMBER, "Seconds after which this work alone is cancelled."),
    Signature(
        "sandbox", None, union([BOOLEAN, _SANDBOX]), "Whether it is confined to its folder, and what else it may reach."
    ),
)
ONLY_FOR_CALLS, ONLY_FOR_QUERIES = ("cwd", "system", "on", "sandbox"), ("images",)
FOR_CALLS = tuple(key for key in CALL_OPTIONS if key not in ONLY_FOR_QUERIES)
FOR_QUERIES = tuple(key for key in CALL_OPTIONS if key not in ONLY_FOR_CALLS)
AGENT_OPTIONS = (*(key for key in FOR_CALLS if key != "on"), "tools", "context", "tool_loop", "respond_repair")
THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


def methods_of(shape: Shape) -> dict[str, Signature]:
    base = base_of(shape)
    if isinstance(base, Primitive):
        return METHODS.get("number" if base is INTEGER else base.name, {})
    if isinstance(base, ObjectType):
        return METHODS["QueryError" if ERROR_TYPES.get(base.name) is base and "kind" in base.fields else "object"]
    return METHODS[{ArrayType: "array", MapType: "map", EnumType: "enum", ResultType: "Result"}[type(base)]]


def takes_lambda(signature: Signature) -> bool:
    return any(parameter.type in LAMBDAS for parameter in signature.parameters or ())


def type_of_json_schema(schema: Any, depth: int = 0) -> Type:
    """The nearest type to a tool's JSON Schema. What Theta cannot express is unknown, and left to Pi."""
    if not isinstance(schema, dict) or depth > 8:
        return UNKNOWN
    kind = schema.get("type")
    if isinstance(kind, list):
        return union(type_of_json_schema(schema | {"type": each}, depth + 1) for each in kind)
    if isinstance(schema.get("anyOf"), list):
        return union(type_of_json_schema(each, depth + 1) for each in schema["anyOf"])
    if kind == "array":
        return ArrayType(type_of_json_schema(schema.get("items"), depth + 1))
    if kind == "object" and schema.get("properties") and not schema.get("additionalProperties"):
        required = schema.get("required", ())
        fields = {
            name: Field(name, type_of_json_schema(part, depth + 1), name, optional=name not in required)
            for name, part in schema["properties"].items()
        }
        return ObjectType("", fields)
    return NULL if kind == "null" else PRIMITIVES.get(str(kind), UNKNOWN)
