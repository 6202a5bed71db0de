"""Laws that hold for generated programs and types."""

import random
import re

from jsonschema import Draft202012Validator

from run.running import checked, run
from theta_interp.schema.lowering import lower
from theta_interp.schema.wire import MisfitError, from_wire, to_wire
from theta_interp.values import Ok

PRELUDE = """
enum Side { Left = "left", Right }
schema Box { size as "Size": integer, label: string, note?: string }
fn twice(n: integer): integer { n * 2 }
fn sum(xs: array<integer>): integer {
  let mut total = 0
  for x in xs { total += x }
  total
}
fn ask(text: string): Result<string, QueryError> { Ok(@`say ${text}`?.trim()) }
fn parse(text: string): integer { text.toInteger()? }
fn sign(n: integer): string { if n < 0 { "-" } else if n > 0 { "+" } else { return "" } }
subagent fn grow(box: Box): Box { Box { label: box.label + "!", size: box.size + 1 } }
let v_none: map<string, integer> = {}
"""
# For each type, the ways to make a value of it. `<type>` stands for another such value.
FORMS = {
    "integer": [
        "3", "(-2)", "(<integer> + <integer>)", "(<integer> % 7)", "twice(<integer>)", "<string>.length",
        "sum(<array>)", "<Box>.size", "<array>.append(<integer>)[0]", "<string>.indexOf(<string>)",
        "min(<integer>, <integer>)", "(<integer> / 3).floor()", "(par for p in [<integer>] { p + 1 })[0]?",
        "(match <array> { [] => 0, [only] => only, _ => <integer> })",
        "<array>.reduce((total, n) => total + n * <integer>, 0)", "<array>.map(twice).sum()", "<map>.length",
        "(<array>.find(n => n > <integer>) ?? <integer>)", "(parse(<string>) ?? <integer>)",
        "(<map>.get(<string>) ?? <integer>)", "<array>.findIndex(n => <boolean>)", "({ n: <integer> }).n",
        "(match <integer> { 1 | 3 => <integer>, n if <boolean> => n, _ => 0 })",
    ],
    "string": [
        '"a"', '"🌊 é"', "(<string> + <string>)", "<integer>.toString()", "<string>.slice(<integer>)",
        "ask(<string>)?", "to_json(<Box>)", "<Box>.label", '<string>.split(<string>).join("-")',
        '(match ask(<string>) { Ok(said) => said, Err(failed) => failed.kind })',
        "`${<integer>} ${<Box>}: ${<string>}`", "(<Box>.note ?? <string>)", "sign(<integer>)", "(<boolean>).toString()",
        '<array>.map((n, i) => `${i}${ask(<string>)?}`).slice(0, 3).join("")', "to_json(<map>, 2)",
        '(match Side.Left { Side.Right => "", Side.Left => <string> })',
    ],
    "boolean": [
        "true", "false", "(<integer> < <integer>)", "(<string> >= <string>)", "(<Box> == <Box>)", "!<boolean>",
        "(<boolean> && <boolean>)", "(<boolean> || <boolean>)", "<array>.includes(<integer>)",
        "(Side.Left != Side.Right)", "<array>.some(n => <boolean>)", "<array>.every(n => n < <integer>)",
        "<map>.has(<string>)", "(<map> == <map>)", "parse(<string>).isOk()",
    ],
    "array": [
        "[1, 2]", "range(0, 3)", "[<integer>, <integer>]", "<array>.concat(<array>).slice(0, 4)", "<array>.sorted()",
        "<array>.unique()", "[...<array>, <integer>]", "<array>.filter(n => <boolean>)", "<map>.values()",
        "<array>.flatMap(n => [n, <integer>]).slice(0, 4)", "<array>.sortedBy(n => -n).uniqueBy(n => n % 2)",
        "[<array>, <array>].flat()", "[<string>].map(parse).oks()", "<map>.entries().map(entry => entry.value)",
        "<array>.groupBy(sign).values().flat()",
    ],
    "map": [
        "v_none", 'v_none.set("a b", 1)', "<map>.set(<string>, <integer>)", "<map>.remove(<string>)",
        "from_json<map<string, integer>>(to_json(<map>))?",
    ],
    "Box": [
        '(Box { size: 1, label: "" })', '(Box { label: "b", size: 0 })', "(Box { label: <string>, size: <integer> })",
        "grow(<Box>)?", "parse_json<Box>(to_json(<Box>))?", "(Box { ...<Box>, note: <string> })",
        "from_json<Box>(to_json({ Size: <integer>, label: <string>, other: <array> }))?",
    ],
}  # fmt: skip
PLACE = re.compile(rf"(?<!_json)<({'|'.join(FORMS)})>")


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def value(self, type_, depth=3):
        choices = [f"(<boolean> ? <{type_}> : <{type_}>)", f"(if <boolean> {{ <{type_}> }} else {{ <{type_}> }})"]
        forms = [*FORMS[type_], *choices] if depth else FORMS[type_][:2]
        form = self.rng.choice([*forms, f"v_{type_}"])
        return PLACE.sub(lambda place: self.value(place[1], depth - 1), form)

    def statements(self, depth=2):
        return "\n".join(self.statement(depth) for _ in range(self.rng.randint(1, 3)))

    def statement(self, depth):
        type_ = self.rng.choice(list(FORMS))
        match self.rng.randrange(8) if depth else 0:
            case 1:
                return (
                    f"if {self.value('boolean')} {{\n{self.statements(depth - 1)}\n}} else {{\n{self.statements(0)}\n}}"
                )
            case 2:
                leave = f"if {self.value('boolean')} {{ break }}"
                return f"for _ in {self.value('array')} {{\n{self.statements(depth - 1)}\n{leave}\n}}"
            case 3:
                return f"defer {{\n{self.statements(0)}\n}}"
            case 4:
                return f"match {self.value('boolean')} {{\ntrue => {self.statement(0)}\nfalse => {{}}\n}}"
        limit = {"string": ".slice(0, 20)", "integer": " % 1000", "array": ".slice(0, 5)"}.get(type_, "")
        return f"v_{type_} = {self.value(type_)}{limit}"

    def program(self):
        annotations = {"array": "array<integer>", "map": "map<string, integer>"}
        variables = [f"let mut v_{t}: {annotations.get(t, t)} = {forms[0]}" for t, forms in FORMS.items()]
        return "\n".join([PRELUDE, *variables, self.statements(), self.statements(), self.value("string")])


def test_well_typed_programs_are_accepted_and_run():
    for seed in range(60):  # the first ten already use every form
        source = Generator(seed).program()
        done = run(source)
        assert isinstance(done.ending, Ok), f"{done.shown}\n{source}"
        assert isinstance(done.ending.value, str)


TYPES = """
enum Side { Left = "a", Right }
schema Cat { kind: "a", size as "n": integer }
schema Dog { kind: "b", n: number | null }
schema Pet = Cat | Dog
schema Tree { n: array<Tree> }
"""
ATOMS = ["string", "integer", "number", "boolean", "null", '"a"', "1", "true", "Side", "Cat", "Pet", "Tree", "json"]


def some_type(rng, depth=2):
    forms = ["array<{}>", "{} | {}", "{{ n: {} }}", "{{ n?: {} }}", "map<string, {}>"]
    return (
        rng.choice(forms).format(*(some_type(rng, depth - 1) for _ in "ab"))
        if rng.random() < depth / 3
        else rng.choice(ATOMS)
    )


def some_json(rng, depth=2):
    scalar = rng.choice(["a", "b", "Right", 0, 1, 1.5, True, False, None])
    if not depth:
        return scalar
    inner = some_json(rng, depth - 1)
    return rng.choice([scalar, scalar, [], [inner], {"n": inner}, {"kind": rng.choice("ab"), "n": inner}, {}])


def without_nulls(value):
    """An optional field that is null is left out when it is written."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def test_reading_json_accepts_exactly_what_the_schema_does():
    rng, accepted = random.Random(3), 0
    for _ in range(150):
        written = some_type(rng)
        type_ = checked(f"{TYPES}schema Wanted {{ it: {written} }}").names["Wanted"].fields["it"].type
        Draft202012Validator.check_schema(schema := lower(type_))
        validator = Draft202012Validator(schema)
        for given in (some_json(rng) for _ in range(40)):
            try:
                is_read = without_nulls(to_wire(from_wire(given, type_))) == without_nulls(given)
            except MisfitError:
                is_read = False
            assert is_read == validator.is_valid(given), (written, given)
            accepted += is_read
    assert accepted > 300
