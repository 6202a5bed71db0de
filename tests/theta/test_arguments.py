import json

import pytest

from harness.model import Reply, answer

PARAMS = """
  path: string
  depth: integer
  level: Level = Level.Low
  tags: array<string> = []
  note: string | null = null"""
BODY = 'enum Level { Low = "low", VeryHigh = "very high" }\nto_json([path, depth, to_json(level), to_json(tags), note])'


@pytest.fixture
def review(shared):
    """Runs /review, and gives what the person is told of it."""
    shared.theta("review", BODY, params=PARAMS)
    return lambda text: [note for note in shared.command(f"/review {text}") if "/review" in note]


def test_pairs_need_no_model(shared, review):
    def values(text):
        return json.loads(review(text)[-1].split("\n")[1])

    assert review("depth=2 path=src/a.py")[0] == (
        'Running /review: path="src/a.py", depth=2, level=low (default), tags=[] (default), note=null (default)'
    )
    assert values(r'path=3 depth="4" note="two \"words\"" level=VeryHigh') == [
        "3",
        4,
        '"very high"',
        "[]",
        'two "words"',
    ]
    assert values("""path='a b' depth=-1 tags=["x y", "z"] note=null""") == ["a b", -1, '"low"', '["x y","z"]', None]
    assert values(r'path= depth=0 tags=a,2 note="\d+"') == ["", 0, '"low"', '["a","2"]', r"\d+"]
    assert review("path=a depth=1.5") == ["theta /review: `depth` must be of type `integer`, and `1.5` is not"]
    assert "`Level` (low, very high)" in review("path=a depth=1 level=huge")[0]
    assert review("path=a path=b") == ["theta /review: `path` is given twice"]
    assert review("path=a") == ["theta /review: argument binding needs more info — give depth=<integer>"]
    assert shared.model.requests == []


def test_free_text_goes_to_the_binder(shared, review):
    history = shared.pi.ask("get_messages")
    good = answer({"kind": "ok", "args": {"path": "a.py", "depth": 3}})
    shared.model.on("three deep", good)
    shared.model.on("something", answer({"kind": "needs_info", "message": "Which\n file?"}))
    shared.model.on("either", answer({"kind": "ambiguous", "message": "Two fit."}))
    shared.model.on("wrongly", answer({"kind": "ok", "args": {"path": "a", "depth": "deep"}}))
    shared.model.on("chatty", "Sure!")
    shared.model.on("flaky", Reply("hiccup", status=500), good)
    shared.model.on("down", Reply("outage", status=500))
    shared.model.on("unforced", lambda request: Reply("no", status=400) if request.body.get("tool_choice") else good)

    assert review("a.py, three deep")[0].startswith("Running /review: path=a.py, depth=3, level=low (default)")
    (request,) = shared.model.requests
    assert (request.body["model"], "depth: integer (required)" in request.system) == ("first", True)
    assert review("something") == ["theta /review: argument binding needs more info — Which file?"]
    assert review("either") == ["theta /review: ambiguous arguments — Two fit."]
    assert review("wrongly") == ["theta /review: argument binding produced invalid args — /depth must be integer"]
    assert review("chatty") == ["theta /review: argument binding failed — could not parse arguments"]
    assert "finished" in review("flaky")[-1]
    assert "finished" in review("unforced")[-1]
    assert review("down")[0].startswith("theta /review: argument binder unavailable (openai-completions: 500")
    assert shared.pi.ask("get_messages") == history


def test_the_binder_has_its_model_and_may_see_the_session(shared):
    shared.configure(theta={"binderModel": "second"})
    shared.model.on("as typed", answer({"kind": "ok", "args": {"n": 7}}))
    shared.theta("quiet", "n", params="{ n: integer }", bind_context="session", bind_echo="false")
    shared.pi.chat("my number is seven")
    assert not any(note.startswith("Running") for note in shared.command("/quiet that number"))
    request = shared.model.requests[-1]
    assert (request.body["model"], "[user]: my number is seven" in request.prompt) == ("second", True)


def test_a_binder_model_that_does_not_exist_is_reported(shared):
    shared.theta("lost", "n", params="{ n: integer }", bind_model="nobody/none")
    assert "theta/load/binder-model-unresolved" in shared.command("/lost that number")[-1]


def test_words_for_a_theta_without_parameters_are_ignored_aloud(shared):
    shared.theta("bare", "1")
    assert any("ignoring extra arguments" in note for note in shared.command("/bare words"))
