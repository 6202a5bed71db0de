"""Files of cases."""

import re

import pytest

PARAMS = "params:\n  text: string\n  n: number = 7"
FORMS = {
    "my cases.jsonl": '{"name": "café", "arguments": {"text": "1.10", "n": 1.5}, "expected": {"n": 3}}\n\n'
    '{"text": "no", "id": 4, "expected": {"n": "14", "text": "no\\n"}}\n',
    "cases.YML": "- {name: café, text: 1.10, n: 1.5, expected: {n: 3}}\n\n- text: no\n  expected: {text: no}\n",
    "cases.csv": 'Name;TEXT;n;Notes;expected.n\ncafé;1.10;1,5;;3\nline 3;no;;a, b;"14"\n',
    "cases.tsv": 'text\tn\tname\texpected\n1.10\t1.5\tcafé\t{"text": "1.10"}\nno\t\t\t{"n": 14}\n',
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("save", [str.rstrip, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_file_as_people_save_it(project, engine, report, name, save):
    engine.write("{ text, n: 2 * n }", PARAMS)
    (project.dir / name).write_bytes(save(FORMS[name]).encode())
    found, _ = report("job.theta", name, "--min-score", "1")
    cases = [(case["name"], case["arguments"]) for case in found["cases"]]
    assert cases == [("café", {"text": "1.10", "n": 1.5}), ("line 3", {"text": "no"})]


def test_a_public_data_set_names_its_own_columns(project, engine, evaluate, report):
    engine.write("question.length * 1000", "params:\n  question: string")
    project.write(
        "set.jsonl", '{"question": "a", "answer": "1 * 1000\\n#### 1,000"}\n{"question": "b", "answer": "#### 7"}'
    )
    assert "has no column `expected`; it has `answer`" in evaluate("job.theta", "set.jsonl").stderr
    assert "line 2: `/expected` must be `integer`" in evaluate("job.theta", "set.jsonl", "--expected", "answer").stderr
    found, _ = report("job.theta", "set.jsonl", "--expected", "answer", "--expected-pattern", "#### (.+)")
    assert [(case["expected"], case["scores"]) for case in found["cases"]] == [(1000, [1]), (7, [0])]
    assert report("job.theta", "set.jsonl", "--expected", "")[0]["variants"][0]["score"] == 1


def test_each_theta_reads_the_columns_that_it_declares(project, engine, report):
    engine.write("a", "params:\n  a: string", "one")
    engine.write("a + b", "params:\n  a: integer\n  b: integer", "two")
    engine.write(
        "output == expected + bonus", "params:\n  output: json\n  expected: integer\n  bonus: integer", "judge"
    )
    project.write("cases.csv", "a,b,bonus,expected\n1,0,0,1\n1,1,1,1\n")
    assert [case["scores"] for case in report("one.theta", "two.theta", "cases.csv")[0]["cases"]] == [[1, 1], [1, 0]]
    assert report("two.theta", "cases.csv", "--judge", "judge.theta")[0]["variants"][0]["score"] == 1


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("jsonl", b'{}\n{"arguments": }\n\n3', "line 2: this is not JSON.*\n.*line 4: a case is an object"),
        ("jsonl", b'{"arguments": {}, "expect": 1}', "line 1: a case has no field `expect`; did you mean `expected`"),
        ("jsonl", b'{"expected": {"n": 1}}\n{"expeted": 1}', "line 2: a case has `expeted`; did you mean `expected`"),
        ("jsonl", b'{"arguments": [1]}', "line 1: `arguments` must be an object"),
        ("jsonl", b'{"expected": 1, "expected": 2}', "line 1: `expected` is given twice"),
        ("jsonl", b'{"expected": NaN}', "line 1: .*NaN"),
        ("jsonl", b'{"expected": {"m": 1}}', "line 1: `/expected/m` is no field of the theta's value"),
        ("jsonl", b'{"expected": ' + b"[" * 100 + b"]" * 100 + b"}", "line 1: it is nested too deeply"),
        ("jsonl", b"[\n{}\n]", "line 1: this is one JSON array"),
        ("jsonl", b'{}\n{"name": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("jsonl", b"x\n" * 25, "line 20: .*\nand 5 more"),
        ("jsonl", b"\n", "has no cases"),
        ("csv", b"n,expected.n\n1,1\nx,1\n2,\n", "line 3: `/n` must be `number`.*\n.*line 4: `/expected/n` .*is empty"),
        ("csv", b"n,expected.n\n1,1,5\n", "line 2: the row has 3 cells"),
        ("csv", b"n,expected.n\n1,1\n2\n", "line 3: `/expected/n` .*is empty"),
        ("csv", b"expected,expected.n\n{},1\n", "line 2: a case has both `expected` and `expected.n`"),
        ("yaml", b"- arguments: {}\n- arguments: }", "line 2: this is not YAML"),
        ("yaml", b"- arguments: {}\n- text", "line 2: a case is an object"),
        ("yaml", b"arguments: {}", "line 1: the file must be a list"),
    ],
)
def test_a_bad_line_is_named(project, engine, evaluate, suffix, text, message):
    engine.write("{ n: n }", "params:\n  n: number = 1")
    (project.dir / f"cases.{suffix}").write_bytes(text)
    done = evaluate("job.theta", f"cases.{suffix}")
    assert done.returncode == 1 and re.search(message, done.stderr), done.stderr


@pytest.mark.parametrize(
    "name", ["expected_urgent", "expected urgent", "Urgent (expected)", "Expected.Urgnt", "expcted.urgent", "urgent"]
)
def test_a_column_that_is_meant_to_be_scored_is_not_ignored(project, engine, evaluate, name):
    engine.write('{ team: "billing", urgent: true }')
    project.write("cases.csv", f"expected.team,{name}\nbilling,false\n")
    project.write("cases.jsonl", f'{{"expected.team": "billing", "{name}": false}}')
    for file in ("cases.csv", "cases.jsonl"):
        done = evaluate("job.theta", file)
        assert done.returncode == 1 and f"`{name}`, which would not be scored; name it `expected.urgent`" in done.stderr


def test_a_row_that_ends_early_scores_as_one_with_empty_cells(project, engine, report):
    engine.write('"no"')
    project.write("cases.csv", "name,expected,expected by\na,no,me\nb,,\nc\n")
    assert [case["scores"] for case in report("job.theta", "cases.csv")[0]["cases"]] == [[1], [0], [0]]


def test_a_value_of_no_known_type_says_how_text_is_read(project, engine, report):
    engine.write("from_json<json>(text)?", "params:\n  text: string")
    project.write("cases.csv", 'text\texpected\n18\t18\n"""18"""\t18\n[true]\t[true]\n18\t19\n')
    assert [run["score"] for run in report("job.theta", "cases.csv")[0]["variants"][0]["runs"]] == [1, 1, 1, 0]
