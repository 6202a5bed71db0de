import pytest

from run.running import run, shown

DECLARATIONS = """
enum Tide { Low = "low", High }
schema Port { name as "Name": string, depth: number }
schema Pier { name: string, depth: number }
fn any(x) { x }
"""
EXPRESSIONS = r"""
7 / 2 + 1 * 3 - -1                          | 7.5
[-7 % 3, 7 % -3, 5.5 % 2, 4 % 2]            | [-1,1,1.5,0]
[1 / 0, -1 / 0, 0 / 0, 1 % 0, 1 / -0]       | [null,null,null,null,null]
1 / -0                                      | -Infinity
1 / (-4 % 2)                                | -Infinity
1e308 * 10                                  | Infinity
1e21                                        | 1000000000000000000000
1.5e-7                                      | 0.00000015
[1e21, 1.5e-7, -0]                          | [1e+21,1.5e-7,0]
9007199254740991 + 2                        | 9007199254740992
[0 / 0 == 0 / 0, 0 == -0, 0 / 0 < 1]        | [true,true,false]
[any(true) == 1, any(0) == false, any(null) == false, any("1") == 1] | [false,false,false,false]
[[1, [2]] == [1, [2]], [1] == [1, 1], Ok(1) == Ok(1), Ok(1) == Err(1)] | [true,false,true,false]
[Tide.Low == Tide.Low, Tide.Low == Tide.High, any(Tide.Low) == "low"] | [true,false,false]
Port { depth: 2, name: "x" } == any(Pier { name: "x", depth: 2 }) | true
Tide.High                                   | High
[Tide.Low]                                  | ["low"]
[Port { depth: 2, name: "a\"\n" }]          | [{"Name":"a\"\n","depth":2}]
Port { depth: 2, name: "a" }.keys()         | ["name","depth"]
Port { depth: 2, name: "a" }["depth"]       | 2
Port { depth: 2, name: "a" }.has("Name")    | false
"\u{1F30A}".length                          | 2
"\u{1F30A}" < "\u{FF5E}"                    | true
"a\u{1F30A}".split("")                      | ["a","\ud83c","\udf0a"]
"\u{1F30A}".slice(0, 1) + "\u{1F30A}".slice(1) == "\u{1F30A}" | true
"straße".toUpperCase()                      | STRASSE
"\u{FEFF} a\u{A0}".trim()                   | a
"a.b.c".replace(".", "$&")                  | a$&b$&c
"one\r\ntwo\n\n".lines()                    | ["one","two",""]
"".lines()                                  | []
[" 12 ".toInteger()?, "-1.5e2".toNumber()?] | [12,-150]
match "1.5".toInteger() { Ok(_) => "", Err(e) => e.kind } | validation
match "1_0".toNumber() { Ok(_) => "", Err(e) => e.kind } | validation
match "Infinity".toNumber() { Ok(_) => "", Err(e) => e.kind } | validation
"\u{1F30A} x12".search("[0-9]+")            | 4
"a=1, b=".matchAll("(\\w)=(\\d)?")          | [["a=1","a","1"],["b=","b",null]]
"abc".match("z")                            | null
"2026-12".replaceMatches("(\\d+)-(\\d+)", "$2/$1 $$ $9 [$&]") | 12/2026 $ $9 [2026-12]
"a".repeat(50000).search("^(a+)+b")         | -1
[3, 0 / 0, 20, 1].sorted()                  | [1,3,20,null]
["b", "B", "a"].sorted()                    | ["B","a","b"]
[[1], [1], [2]].unique()                    | [[1],[2]]
any([1, true, 1, "1", null, 0 / 0, 0 / 0]).unique().length | 5
[[1], [2]].indexOf([2])                     | 1
[range(2, 5), range(3, 1)]                  | [[2,3,4],[]]
[min(3, 1, 2), max(3, 1, 2), min(1, 0 / 0)] | [1,3,null]
to_json(Port { name: "é", depth: 1 })       | {"Name":"é","depth":1}
parse_json<Port>("{\"depth\": 1, \"Name\": \"n\"}")?.name | n
parse_json<array<Tide>>("[\"low\"]")?[0] == Tide.Low | true
match parse_json<number>("NaN") { Ok(_) => "", Err(e) => e.cause } | schema_validation
match parse_json<Port>("{\"Name\": 1}") { Ok(_) => [], Err(e) => e.validation_errors } | [{"path":"","message":"must have required property 'depth'","schema_keyword":"required"},{"path":"/Name","message":"must be string","schema_keyword":"type"}]
"""  # noqa: E501


@pytest.mark.parametrize("line", EXPRESSIONS.strip().split("\n"))
def test_expression(line):
    expression, expected = line.rsplit(" | ", 1)
    assert shown(DECLARATIONS + expression) == expected


PANICS = r"""
[1][1]                      | index out of bounds: 1 not in 0..1
[1][any(0.5)]               | index out of bounds: 0.5 not in 0..1
[1][-1]                     | index out of bounds: -1 not in 0..1
any(null).name              | null member access: .name
any(null)[0]                | null index access: [0]
any(Pier { name: "", depth: 0 }).__class__ | missing object key: __class__
any("text").upper           | missing object key: upper
match 3 { 1 => 0 }          | MatchError: no arm matched 3
match Err("x") { Ok(_) => 0 } | MatchError: no arm matched Err(x)
any(true).trim()            | non-object receiver: cannot read .trim() on a boolean
any("1") - 1                | internal error: `-` cannot take a string and a number
any(true) + 1               | internal error: `+` cannot take a boolean and a number
any([]) < 1                 | internal error: `<` cannot take an array and a number
any(1) ? 1 : 2              | internal error: a condition must be a boolean, and this is a number
[1].slice(any(0.5))         | internal error: `slice` needs `start: integer`, not 0.5
any([1]).join("")           | internal error: `join` needs strings, and an element is a number
"a".search(any("(?=a)"))    | invalid regular expression: invalid perl operator: (?=
"a".repeat(1000000000)      | a string would be longer than the limit of 134,217,728 characters
range(0, 1000000000)        | an array would be longer than the limit of 16,777,216 elements
to_json([any(Ok(1))])       | a Result cannot be turned into text
"""


@pytest.mark.parametrize("line", PANICS.strip().split("\n"))
def test_panic(line):
    expression, message = line.rsplit(" | ", 1)
    assert shown(DECLARATIONS + expression).split("\n")[0] == f"theta /main aborted: {message}"


@pytest.mark.parametrize(
    "step", ["s = s + s", "s += s", "xs = xs.concat(xs)", "deep = any([deep, deep])\nlet _ = to_json(deep)"]
)
def test_doubling_without_end_meets_a_limit(step):
    start = 'fn any(x) { x }\nlet mut s = "ab"\nlet mut xs = [1]\nlet mut deep = any("abcdefgh")\n'
    assert "longer than the limit" in shown(f"{start}while true {{\n{step}\n}}")


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("\n    a\n      b\n  \n    c\n", "a\n  b\n\nc"),
        ("\n\tx\n  y\n", "\tx\n  y"),
        ("  one line", "  one line"),
        ("\n    only\n  ", "only\n"),
        ("\n\xa0x\n\xa0y\n", "\xa0x\n\xa0y"),
        ('\n  a ${"b\\nc"}\n', "a b\nc"),
        ('\n    in:\n    ${"  if a:\\n    b\\n"}\n', "in:\n  if a:\n    b\n"),
        ('\\${1} \\` ${"${2}"} ${null} ${[0.5]} 🌊', "${1} ` ${2} null [0.5] 🌊"),
    ],
)
def test_template(template, prompt):
    assert run(f"---\nmode: prompt\n---\n@`{template}`").prompts == [prompt]


def test_names_that_mean_something_to_python_or_javascript():
    source = """
        schema Odd { __proto__: string, constructor: string, __class__: string, keys: string }
        fn print(lambda: string, frame: string): string { lambda + frame }
        let __builtins__ = "a"
        let v0 = Odd { __proto__: __builtins__, constructor: "b", __class__: print("c", "d"), keys: "e" }
        [v0.__proto__, v0.__class__, v0.keys, to_json(v0.keys())]
    """
    assert shown(source) == r'["a","cd","e","[\"__proto__\",\"constructor\",\"__class__\",\"keys\"]"]'


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('"is " + word', "is low"),
        ('let mut text = word\ntext += word\ntext += "!"\ntext', "lowlow!"),
        ('word < "m"', "true"),
        ('"below".includes(word)', "true"),
        ('let words: array<string> = [word, "a"]\nwords.sorted().join(word)', "alowlow"),
        ('word == "low"', "false"),
    ],
)
def test_an_enum_value_is_its_wire_name_where_a_string_is_wanted(code, expected):
    assert shown(f'enum Level {{ Low = "low" }}\nlet word: string = Level.Low\n{code}') == expected


def test_an_empty_match_is_found_once():
    assert shown(r'"a\nb".replaceMatches("(?m)^", "> ").replaceMatches("$", "!")') == "> a\n> b!"
    assert shown('"ab".matchAll("$").length') == "1"


def test_finding_all_matches_has_a_time_limit(monkeypatch):
    monkeypatch.setattr("theta_interp.run.regex.MAX_PATTERN_SECONDS", -1)
    assert "finding all matches took longer than the limit" in shown('"aa".matchAll("a")')
