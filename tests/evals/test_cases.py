import pytest

from theta_bridge.cli.failure import CommandError
from theta_bridge.evals.cases import read_cases
from theta_bridge.evals.scoring import matches, verdict_in

LINES = '{"name": "café", "arguments": {"a": "no\u2028"}, "expected": null}\n\n{"arguments": {"a": 1.5}}\n'
YAML = '- {name: café, arguments: {a: "no\\u2028"}, expected: null}\n\n- arguments:\n    a: 1.5\n'


@pytest.mark.parametrize(("name", "text"), [("my cases.jsonl", LINES), ("cases.YML", YAML)])
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n"), str.rstrip])
def test_a_file_as_people_save_it(tmp_path, name, text, save):
    (tmp_path / name).write_bytes(save(text).encode())
    cases = [(case.line, case.name, case.arguments, case.has_expected) for case in read_cases(tmp_path / name)]
    assert cases == [(1, "café", {"a": "no\u2028"}, True), (3, "line 3", {"a": 1.5}, False)]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("jsonl", b'{}\n{"arguments": }\n\n3', "line 2: this is not JSON.*\n.*line 4: a case is an object"),
        ("jsonl", b'{"expect": 1}', "line 1: a case has no field `expect`; did you mean `expected`"),
        ("jsonl", b'{"arguments": [1]}', "line 1: `arguments` must be an object"),
        ("jsonl", b'{"expected": 1, "expected": 2}', "line 1: `expected` is given twice"),
        ("jsonl", b'{"expected": NaN}', "line 1: .*NaN"),
        ("jsonl", b'{"expected": ' + b"[" * 100 + b"]" * 100 + b"}", "line 1: it is nested too deeply"),
        ("jsonl", b"[\n{}\n]", "line 1: this is one JSON array"),
        ("jsonl", b'{}\n{"name": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("jsonl", b"x\n" * 25, "line 20: .*\nand 5 more"),
        ("jsonl", b"\n", "has no cases"),
        ("yaml", b"- arguments: {}\n- argument: {}", "line 2: a case has no field `argument`"),
        ("yaml", b"- arguments: {}\n- arguments: }", "line 2: this is not YAML"),
        ("yaml", b"- arguments: {}\n- text", "item 2 of the list"),
        ("yaml", b"- arguments:\n\tn: 1", "line 2: this is not YAML.*a tab"),
        ("yaml", b"arguments: {}", "line 1: the file must be a list"),
    ],
)
def test_a_bad_line_is_named(tmp_path, suffix, text, message):
    (path := tmp_path / f"cases.{suffix}").write_bytes(text)
    with pytest.raises(CommandError, match=message):
        read_cases(path)


def test_what_matches():
    assert matches({"a": [{"b": 1.0, "c": 2}], "d": 3}, {"a": [{"b": 1}]})
    for value, expected in [(1, True), (False, 0), ("1", 1), ([1, 2], [1]), ({}, {"a": None}), ([], {}), ("A", "a")]:
        assert not matches(value, expected)


def test_what_a_judge_may_give():
    assert [verdict_in(value) for value in (0.5, True, {"score": 0, "reason": "no"})] == [
        (0.5, None),
        (1, None),
        (0, "no"),
    ]
    assert [verdict_in(value) for value in (7, -0.1, "1", None, {"grade": 1})] == [None] * 5
