"""The file's constants, and the built-ins for other programs' files."""

import pytest

ROW = "schema Row { name: string, n: integer }\n"


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("fn f(): integer { limit * 2 }\nlet early = f()\nlet limit = 4\n[early, limit]", [8, 4]),
        ('let a = ["x"]\nlet b = a.map(s => s + "y")\nsubagent fn f(): string { b[0] }\nf()?', "xy"),
        ("fn twice(n: integer): integer { n * 2 }\nlet a = twice(2)\nfn f(): integer { a }\nf()", 4),
        ("let a = 1\nfn f(a: integer): integer { a }\nfn g(): integer { a }\n[f(5), g()]", [5, 1]),
        ("let a = 1\nlet a = a + 1\nlet b = a\nfn f(): integer { b }\nf()", 2),
        ("let big = range(0, 200000)\nfn at(i: integer): integer { big[i] }\nbig.map(i => at(i)).length", 200000),
        (ROW + 'from_csv<array<Row>>("Name;N\\r\\nNO;1\\r\\n")?', [{"name": "NO", "n": 1}]),
        (ROW + 'let row: Row = from_yaml("name: 1.10\\nn: 2\\nmore: 3")?\nrow', {"name": "1.10", "n": 2}),
        (ROW + "from_toml<Row>(\"name = 'a'\\nn = 2\")?.n", 2),
        (ROW + "from_xml<Row>(\"<r name='é'><n>3</n></r>\")?", {"name": "é", "n": 3}),
        ('to_csv([{ a: "=1", b: 2 }]).lines()', ["a,b", "'=1,2"]),
        ('to_yaml({ on: "no" })', "'on': 'no'\n"),
        ("range(0, 5).chunks(2)", [[0, 1], [2, 3], [4]]),
        ('["a"].zip([1]).map(pair => { key: pair.first, value: pair.second + 1 }).toMap()', {"a": 2}),
        (
            '[format_time(86399500, "%F %T %s"), format_time(0, "%H", "Asia/Tokyo")]',
            ["1970-01-01 23:59:59 86399", "09"],
        ),
        (
            r'set_json("{\r\n\t\"id\": 12345678901234567890,\r\n\t\"v\": [1.10]\r\n}\r\n", ["v", 1], { a: "é" })?',
            '{\r\n\t"id": 12345678901234567890,\r\n\t"v": [\r\n\t\t1.10,\r\n'
            '\t\t{\r\n\t\t\t"a": "é"\r\n\t\t}\r\n\t]\r\n}\r\n',
        ),
        ('set_json("{\\"a\\":1}", ["b", "c"], null)?', '{"a":1,"b":{"c":null}}'),
        ("let from_csv = 1\nlet log = 2\nfrom_csv < log", True),
    ],
)
def test_value(engine, body, value):
    engine.write(body)
    outcome = engine.run()
    assert outcome.value == value, outcome.text


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("let mut a = 1\nfn f(): integer { a }\nf()", "only the file's constants"),
        ("let a = now()\nlet b = a + 1\nfn f(): integer { b }\nf()", "only the file's constants"),
        ("fn g(): integer { now() }\nlet a = g()\nfn f(): integer { a }\nf()", "only the file's constants"),
        ("let a = f()\nfn f(): integer { a }\nf()", "only the file's constants"),
        ("let a = 1\nlet a = 2\nfn f(): integer { a }\nf()", "only the file's constants"),
        ("let a = 1\nfn f() { a = 2 }\nf()", "mut"),
        (ROW + 'from_csv<Row>("")?', "array<Row>"),
        (ROW + 'from_csv<array<Row>>("name,n\\na,1\\nb,x")?', "line 3"),
        ("[1, 2].zip([1])", "one length"),
        ("[1].chunks(0)", "1 or more"),
        ("[1].toMap()", "key, value"),
        ('set_json("[1]", ["a"], 1)?', "set_json"),
        ('set_json("[1]", [5], 1)?', "no position"),
        ('format_time(0, "%F", "Nowhere/Land")', "no time zone"),
        ('format_time(0, "YYYY-MM-DD")', "%F"),
        ('race for t in ["a"] { merge({ tree: t, message: t })? }?', "loser's work"),
        ('fn land(t: string) { merge({ tree: t, message: t })? }\nrace for t in ["a"] { land(t)? }?', "loser's work"),
        ("to_csv([1])", "array of objects"),
        ('merge({ tree: "t", message: "m", checks: "make test" })?', "takes no `checks`"),
    ],
)
def test_refusal(engine, body, words):
    engine.write(body, "tools: merge" if "merge" in body else "")
    outcome = engine.run()
    assert outcome.status in (1, 2) and words in outcome.report, outcome.report
