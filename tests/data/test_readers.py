"""The readers and writers of CSV, XML, YAML and TOML. LibreOffice 7.4, pytest, Jest and Node 22 wrote saved/."""

import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import ROOT
from run.running import checked
from theta_interp import data
from theta_interp.data import DataError, faults
from theta_interp.schema.wire import to_wire

SAVED = Path(__file__).with_name("saved")
SCHEMAS = """
enum Size { Small = "S", Large = "L" }
schema Item { item_name: string, price: number, stock: integer, active: boolean }
schema Row { name: string, n: integer }
schema Failure { message: string | null, text: string }
schema Case { name: string, time: number, failure: Failure | null, skipped: string | null, system_out: string | null }
schema Suite { tests: integer, testcase: array<Case> }
schema Suites { testsuite: array<Suite> }
schema Tree { name: string, tree: array<Tree> }
"""
ROWS = "array<Row>"


@cache
def type_of(written):
    return checked(f"{SCHEMAS}\nschema T {{ it: {written} }}").names["T"].fields["it"].type


def saved(name):
    return (SAVED / name).read_text()


def read(form, written, text):
    return to_wire(getattr(data, f"from_{form}")(text, type_of(written)))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.csv")), ids=lambda path: path.stem)
def test_a_spreadsheet_in_any_language(path):
    assert read("csv", "array<Item>", path.read_text()) == [
        {"item_name": 'Café; "noir", x\ny', "price": 1234.5, "stock": 1200, "active": True},
        {"item_name": "NO", "price": -0.25, "stock": 7, "active": False},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "name,n\nZoë,1\nb c,2",
        "\ufeffN;Extra;NAME\r\n\r\n1;a,b,c;Zoë\r\n;;\r\n2.0;;b c\r\n",
        'sep=|\r"name"|"n"\r"Zoë"|"1"\r"b c"|"2"\r',
        "Sales of 2026,,\n,,\nname,n,\nZoë,1,\nname,n,\nb c,2,\n",
        "Account,7\nPrinted,today\n\nname,n,note\nZoë,1,\nb c,2,\n",
        'name, n\nZoë, "1"\n b c , 2\n',
    ],
)
def test_csv_as_people_save_it(text):
    assert read("csv", ROWS, text) == [{"name": "Zoë", "n": 1}, {"name": "b c", "n": 2}]


@pytest.mark.parametrize(
    ("form", "written", "text", "value"),
    [
        ("csv", "array<{ a: string, b: number | null }>", "a,b\n1.10,", [{"a": "1.10", "b": None}]),
        ("csv", "array<{ a: string, b: string | null }>", "a,b\n,null", [{"a": "", "b": "null"}]),
        ("csv", "array<{ a: integer | string }>", "a\n7\n007\nx, y", [{"a": 7}, {"a": "007"}, {"a": "x, y"}]),
        ("csv", "array<{ a: array<integer>, b: Size }>", 'a,b\n"[1,2]",L', [{"a": [1, 2], "b": "L"}]),
        ("csv", "array<{ a: number }>", "a;b\n1,250;x", [{"a": 1.25}]),
        ("csv", "array<map<string, string>>", "a\tb\n1\t", [{"a": "1", "b": ""}]),
        ("csv", ROWS, "\n", []),
        ("yaml", "array<string>", "[NO, 1.10, 010, true, 1:30]", ["NO", "1.10", "010", "true", "1:30"]),
        ("yaml", "json", "on: [NO, 1.10, '1', ~, 0x1F, 2026-01-02]", {"on": ["NO", 1.1, "1", None, 31, "2026-01-02"]}),
        ("yaml", "array<boolean>", "[yes, Off, true]", [True, False, True]),
        ("yaml", "array<string | number>", "[1, '1', a]", [1, "1", "a"]),
        ("yaml", "{ runs_on: string, b: Row | null }", "runs-on: x\nc: !Ref y", {"runs_on": "x", "b": None}),
        ("yaml", "{ b: Row }", "a: &a {name: x, n: 1}\nb: {n: 2, <<: *a}", {"b": {"name": "x", "n": 2}}),
        ("yaml", "array<{ a: integer }>", "---\na: 1\n---\n---\na: 2", [{"a": 1}, {"a": 2}]),
        ("yaml", "{ name: string } | Row", "{name: x, n: 1}", {"name": "x", "n": 1}),
        (
            "toml",
            "map<string, string>",
            "a = 1.10\nb = 2026-01-02T03:04:05Z",
            {"a": "1.10", "b": "2026-01-02T03:04:05Z"},
        ),
        ("toml", "json", "\ufeffa = 1_0.5\r\n[[b]]\r\nc = true", {"a": 10.5, "b": [{"c": True}]}),
        ("xml", "json", '<a x="1">t<b>2</b><b/><c>3</c></a>', {"text": "t", "x": "1", "b": ["2", ""], "c": "3"}),
        ("xml", "{ v: string }", '\n<?xml version="1.0"?><p:a xmlns:p="x"><p:v> 1.10 </p:v></p:a>', {"v": "1.10"}),
        ("xml", "{ p: string }", "<a><p>x <b>&lt;y</b><![CDATA[ &z]]></p></a>", {"p": "x <y &z"}),
        ("xml", "Suites", "<testsuites/>", {"testsuite": []}),
        ("xml", "Suites", "<suites/>", {"testsuite": []}),
        ("xml", "{ counter: array<string> }", "<r><p><counter/></p><counter>all</counter></r>", {"counter": ["all"]}),
        (
            "xml",
            "{ entry: array<{ link: array<{ to: string }> }> }",
            '<feed><link to="own"/><entry><link to="a"/></entry></feed>',
            {"entry": [{"link": [{"to": "a"}]}]},
        ),
        ("xml", "{ a: { b: array<{ n: integer }> } }", '<r><a/><c><a><b n="1"/></a></c></r>', {"a": {"b": []}}),
        ("xml", "Tree", '<t name="a"><tree name="b"/></t>', {"name": "a", "tree": [{"name": "b", "tree": []}]}),
    ],
)
def test_the_type_decides(form, written, text, value):
    assert read(form, written, text) == value


MAVEN = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" name="CartTest" time="1,024.6" tests="3" skipped="1">
  <properties><property name="java.version" value="21"/></properties>
  <testcase name="adds" time="1,020.5"><system-out><![CDATA[done]]></system-out></testcase>
  <testcase name="fails" time="0"><failure message="no"><![CDATA[expected <2>]]></failure></testcase>
  <testcase name="later" time="0"><skipped/></testcase>
</testsuite>"""


@pytest.mark.parametrize("text", [MAVEN, saved("jest.xml"), saved("pytest.xml")], ids=len)
def test_one_type_reads_every_junit_report(text):
    (suite,) = read("xml", "Suites", text)["testsuite"]
    states = [(case["failure"] is not None, case["skipped"] is not None) for case in suite["testcase"]]
    assert (suite["tests"], states) == (3, [(False, False), (True, False), (False, True)])
    assert suite["testcase"][1]["failure"]["text"].startswith(("expected <2>", "Error: expect(", ">   def test_fails"))


@pytest.mark.parametrize(
    ("reports", "code", "said"),
    [
        ([saved("pytest.xml")], 1, "1 of 3 failed"),
        ([saved("jest.xml").replace("<failure>", "<failure>first</failure><failure>")], 1, "1 of 3 failed"),
        ([MAVEN, MAVEN], 1, "2 of 6 failed"),
        ([saved("node.xml")], 1, "2 of 3 failed"),
        (['<testsuite><testcase name="a" time="0"/></testsuite>'], 0, "0 of 1 failed"),
        (['<testsuite><testcase name="a" time="0"/></testsuite>'], 2, "do not say how the tests went"),
        (["<testsuites/>"], 0, "do not say how the tests went"),
        ([], 127, "do not say how the tests went"),
        (["<coverage/>"], 0, "<coverage> has no `testcase` or `testsuite`"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_the_manuals_junit_program(project, engine, reports, code, said):
    program = re.search(r"(?s)```theta\n.*?\n---\n(.*?)```", (ROOT / "docs/data.md").read_text())[1]
    engine.write(program, "tools: exec, read, write\nparams:\n  command: string")
    for number, report in enumerate(reports):
        project.write(f"{number}.xml", report)
    assert said in engine.run(command=f'cp *.xml "$REPORTS"; exit {code}').text


def test_this_projects_own_toml():
    project = read(
        "toml", "{ project: { name: string, requires_python: string } }", (ROOT / "pyproject.toml").read_text()
    )
    assert project == {"project": {"name": "pi-theta-py", "requires_python": ">=3.11"}}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
STAIRS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("form", "written", "text", "message"),
    [
        ("csv", ROWS, 'name,n\n"a\nb",1\nc,x', 'line 4: `n` must be `integer`, and is "x"'),
        ("csv", ROWS, "\nname,m\na,1", "line 2: there is no column `n`; the header has `name` and `m`"),
        ("csv", ROWS, "name,n\na,1,5", "line 2: the row has 3 cells, and the header has 2"),
        ("csv", ROWS, "name,n\na", "line 2: the row has no `n`"),
        ("csv", ROWS, 'name,n\n"a,1\nb,2', "line 2: a cell's quotes do not close"),
        ("csv", ROWS, "name,n,n\na,1,2", "line 1: the header has `n` twice"),
        ("csv", ROWS, "name,n\na,1.000", "line 2: `n` is 1.000, which could be 1000 or 1.000"),
        ("csv", "array<{ n: number }>", 'n,m\n"1,234",', "line 2: `n` is 1,234, which could be 1234 or 1.234"),
        ("csv", ROWS, "name,n\na,9007199254740993", "line 2: .*too large to be held exactly"),
        ("csv", ROWS, "name,n\ncaf\ufffd,1", "line 2: .*not UTF-8"),
        ("csv", ROWS, "n\0a\0m\0e\0", "line 1: this is not UTF-8"),
        ("csv", "Row", "name,n", "CSV is read as an array"),
        ("yaml", "{ a: array<Row> }", "a:\n- {name: x, n: 1}\n- name: y\n  n: z", "line 4: `/a/1/n` must be `integer`"),
        ("yaml", "{ a: Row | null }", "\na:\n  name: y", "line 2: `/a` has no `n`"),
        ("yaml", "{ a: Size }", "a: M", 'line 1: `/a` must be `S` or `L`, and is "M"'),
        ("yaml", "json", "a: 1\nb: !Ref c", "line 2: `/b` has the tag `!Ref`"),
        ("yaml", "json", "a: 1\na: 2", "line 2: `a` is given twice"),
        ("yaml", "json", "a: 1\n---\nb: 2", "line 3: a second document"),
        ("yaml", "json", "a:\n\tb: 1", "line 2: this is not YAML.*a tab"),
        ("yaml", "json", "a: 1\nb: \x1b", "line 2: this is not YAML"),
        ("yaml", "json", "a: &a [*a]", "line 1: no `&a` ends before"),
        ("yaml", "json", LAUGHS, "aliases add more than 10 MB"),
        ("yaml", "json", STAIRS, "nested more than 64 deep"),
        ("yaml", "json", "[" * 100_000, "line 1: .*nest(ed|ing)"),
        ("yaml", "Row", "", "line 1: the document must be `Row`, and is empty"),
        ("toml", "{ r: array<Row> }", '[[r]]\nname = "a"\nn = 1\n[[r]]\nname = "b"\n"n" = []', "line 6: `/r/1/n`"),
        ("toml", "{ a: { b: Row } }", 'x = """\nn = 1\n"""\n[a.b]\nname = "a"', "line 4: `/a/b` has no `n`"),
        ("toml", "json", "a = 1\nb = ", "line 2: this is not TOML"),
        ("toml", "json", "a = nan", "line 1: `/a` is nan"),
        ("toml", "json", "\n" + "a." * 100_000 + "a = 1", "line 2: .*nested more than 64 deep"),
        ("toml", "json", "a = " + "[" * 100_000, "nested more than 64 deep"),
        (
            "xml",
            "Suite",
            '<s tests="1">\n<testcase name="a" time="1"/>\n<testcase/></s>',
            "line 3: `/testcase/1` has no",
        ),
        ("xml", "{ testcase: array<Case> }", "<a><s>\n<testcase/></s></a>", "line 2: <testcase> lies within <s>"),
        (
            "xml",
            "Suites",
            "<a>\n<testsuite><testsuite><testcase/></testsuite></testsuite></a>",
            "line 2: <testcase> lies within <testsuite>.*a field `testsuite`",
        ),
        ("xml", "Suites", saved("node.xml"), "line 3: <testcase> lies directly in <testsuites>.*a field `testcase`"),
        ("xml", "{ testcase: array<json> }", saved("node.xml"), "<testcase> lies within <testsuite>"),
        ("xml", "Suites", "<coverage><packages/></coverage>", "line 1: <coverage> has no `testsuite`"),
        ("csv", ROWS, "Name,N (kg)\na,1\nb,2\n,\nName,N\nc,3", "line 1: a table starts here, .* on line 5"),
        ("csv", ROWS, "Stock\nWare;Zahl\na;1\nname;n\nc;3", "line 2: a table starts here"),
        ("csv", ROWS, "name,m\na,1\nname,n,note\nc,3,", "line 1: a table starts here"),
        ("xml", "{ b: string }", "<a>\n<b/><b/></a>", "line 2: `/b` is there 2 times; read it as an array"),
        ("xml", "json", "\n\n<a>\n<b></a>", "line 4: this is not XML: mismatched tag"),
        ("xml", "json", '<!DOCTYPE a [\n<!ENTITY b "c">]><a>&b;</a>', "line 2: the entity `b` is never expanded"),
        ("xml", "{ testsuite: array<json> }", "<html><body>404</body></html>", "line 1: this is an HTML page"),
        ("xml", "json", '<!DOCTYPE a SYSTEM "a.dtd"><a>&b;</a>', "the entity `b` is never expanded"),
        ("xml", "json", '<?xml version="1.0" encoding="ISO-8859-1"?><a>\ufffd</a>', "iconv -f ISO-8859-1"),
        ("xml", "json", "<a>" * 100_000, "nested more than 64 deep"),
    ],
    ids=lambda given: given[:30],
)
def test_a_fault_is_named_with_its_line(form, written, text, message):
    with pytest.raises(DataError, match=message):
        read(form, written, text)


@pytest.mark.parametrize("form", ["csv", "xml", "yaml", "toml"])
def test_a_text_past_the_limit_is_refused(form, monkeypatch):
    monkeypatch.setattr(faults, "MOST_CHARACTERS", 2**20)
    with pytest.raises(DataError, match="larger than 1 MB"):
        read(form, ROWS, "a" * (2**20 + 1))


def test_text_never_becomes_a_formula():
    rows = [{"=a": "=1+1", "b": -1.5}, {"=a": " @x", "c": [True]}, {"=a": "'-x", "b": None}]
    assert data.to_csv(rows) == "'=a,b,c\n'=1+1,-1.5,\n' @x,,[true]\n''-x,,\n"
    assert [row["=a"] for row in read("csv", "array<map<string, string>>", data.to_csv(rows))] == ["=1+1", " @x", "'-x"]
    with pytest.raises(DataError):
        data.to_csv([1])


TEXT = st.text("ab 01.-=e'\",;:#\n\t😀") | st.sampled_from(["NO", "null", "1e3", "0o7", "<<", "1_0", "~", "1e999"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**50), 2**50) | st.floats(-1e9, 1e9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@settings(derandomize=True, deadline=None, database=None)
@given(JSON)
def test_yaml_that_is_written_reads_back_here_and_as_yaml_1_1(value):
    text = data.to_yaml(value)
    assert read("yaml", "json", text) == yaml.safe_load(text) == value


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.fixed_dictionaries({"name": TEXT, "n": st.integers(-(2**50), 2**50)}), max_size=4))
def test_csv_that_is_written_reads_back(rows):
    assert read("csv", ROWS, data.to_csv(rows)) == rows
