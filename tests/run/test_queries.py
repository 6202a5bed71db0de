import json

import anyio
import pytest

from run.running import answer, run, shown

FAILURE = "match @<integer>`count` { Ok(_) => null, Err(e) => e }"


def test_a_typed_answer_is_one_turn_and_arrives_by_its_wire_names():
    source = """
        enum Mood { Glad = "glad" }
        /// A reading.
        schema Reading {
          mood: Mood,
          /// Out of ten.
          top_score as "top": integer | null,
        }
        let r: Reading = @`read`?
        [r.mood == Mood.Glad, r.top_score]
    """
    done = run(source, answer({"top": 3, "mood": "glad"}))
    assert done.shown == "[true,3]"
    (turn,) = done.turns
    assert (turn["prompt"], turn["force"]) == ("read", False)
    assert turn["answer"]["parameters"] == {
        "type": "object",
        "description": "A reading.",
        "properties": {
            "mood": {"$ref": "#/$defs/Mood"},
            "top": {"type": ["integer", "null"], "description": "Out of ten."},
        },
        "required": ["mood", "top"],
        "additionalProperties": False,
        "$defs": {"Mood": {"type": "string", "enum": ["glad"]}},
    }


@pytest.mark.parametrize(
    "reply",
    ["[1, 2]", "```json\n[1, 2]\n```", '{"value": [1, 2]}', answer({"value": "[1, 2]"}), answer({"value": [1.0, 2]})],
)
def test_other_forms_of_a_valid_answer(reply):
    done = run("@<array<integer>>`two`", reply)
    assert (done.shown, len(done.turns)) == ("[1,2]", 1)


def test_prose_is_followed_by_a_forced_turn_with_no_other_tool():
    done = run("---\nmode: prompt\ntools: read\n---\n@<integer>`count`", "Three.", answer({"value": 3}))
    assert done.shown == "3"
    assert [(turn["force"], list(turn["tools"])) for turn in done.turns] == [(False, ["read"]), (True, [])]


def test_a_refused_force_is_dropped():
    done = run("@<integer>`count`", "Three.", {"ending": "error", "error": "400 no such choice"}, answer({"value": 3}))
    assert (done.shown, [turn["force"] for turn in done.turns]) == ("3", [False, True, False])


def test_a_repair_says_what_was_wrong_and_gives_up_in_the_end():
    done = run(f"---\nmode: prompt\nrespond_repair: {{ attempts: 2 }}\n---\n{FAILURE}", answer({"value": True}))
    assert len(done.turns) == 3
    assert "must be integer" in done.prompts[1]
    error = done.ending.value
    assert (error["attempts"], error["raw_response"]) == (2, '{"value":true}')
    assert error["validation_errors"] == [{"path": "", "message": "must be integer", "schema_keyword": "type"}]


@pytest.mark.parametrize(("method", "turns", "lists_errors"), [("none", 1, False), ("schema_repeat", 4, False)])
def test_repair_methods(method, turns, lists_errors):
    done = run(f"---\nmode: prompt\nrespond_repair: {{ methodology: {method} }}\n---\n{FAILURE}", answer({}))
    assert (len(done.turns), "must be" in done.prompts[-1]) == (turns, lists_errors)


def test_a_model_that_only_calls_tools_meets_every_limit():
    done = run(FAILURE, {"ending": "exhausted", "last_tool": "read"})
    assert len(done.turns) == 8
    assert done.ending.value["message"] == "model did not call the forced respond tool"
    assert "model invoked tool 'read'" in done.ending.value["validation_errors"][0]["message"]


def test_with_no_rounds_the_first_turn_is_forced():
    done = run(
        "---\nmode: prompt\ntools: read\ntool_loop: { max_rounds: 0 }\n---\n@<integer>`count`", answer({"value": 1})
    )
    assert [(turn["force"], turn["tools"], turn["prompt"][:6]) for turn in done.turns] == [(True, {}, "count\n")]


def test_too_deep_an_answer_is_invalid():
    source = "schema Tree { kids: array<Tree> }\nmatch @<Tree>`grow` { Ok(_) => null, Err(e) => e.validation_errors }"
    tree = {"kids": []}
    for _ in range(32):
        tree = {"kids": [tree]}
    issues = run(source, answer(tree)).ending.value
    assert issues == [
        {"path": "/kids/0" * 32, "message": "JSON document depth exceeds 64", "schema_keyword": "maxDepth"}
    ]


BOOK = "schema Book { title: string, pages: integer, read: boolean, tags: array<array<string>> }\n@<Book>`Which?`?"
MOSS = '{"title":"[1]","pages":212,"read":false,"tags":[["a"]]}'


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is [as asked]: {MOSS} Enjoy.",
        f"Sure.\n```JSON\n{MOSS}\n```\nThat is {{the}} book.",
        f"<think>Or {MOSS.replace('212', '1')}? No.</think>\n{MOSS}",
        f"Or {MOSS.replace('212', '1')}? No.\n</think>\n\n{MOSS}",
        f"{MOSS} and again {MOSS}",
        answer({"title": "[1]", "pages": "212", "read": "false", "tags": '["[\\"a\\"]"]'}),
        {**answer({"title": 1}), "more_answers": [json.loads(MOSS)]},
    ],
)
def test_a_right_answer_counts_whatever_its_wrapping(reply):
    host = run(BOOK, reply)
    assert (host.shown, len(host.turns)) == (MOSS, 1)


@pytest.mark.parametrize("reply", [f"{MOSS} or {MOSS.replace('212', '1')}", f'{{"books": [{MOSS}, ', f"<think>{MOSS}"])
def test_two_candidates_or_a_part_of_one_are_no_answer(reply):
    assert "model failed schema" in shown(BOOK, reply)


def test_a_text_answer_loses_the_thoughts_before_it():
    assert shown("@<string>`Name it.`?", "<think>Hm.</think>\n\nMoss") == "Moss"


@pytest.mark.parametrize(
    ("outcome", "fields"),
    [
        (
            {"ending": "error", "error": "429 slow down", "api": "a"},
            {"http_status": 429, "retryable": True, "provider": "a"},
        ),
        (
            {"ending": "error", "error": "401 who are you"},
            {"kind": "transport", "http_status": 401, "retryable": False},
        ),
        ({"ending": "error", "error": "Connection error."}, {"http_status": None, "retryable": True}),
        (
            {"ending": "length", "text": "half"},
            {"kind": "context_overflow", "raw_response": "half", "tokens_used": None},
        ),
        (
            {"ending": "overflow", "error": "too long: 210000 tokens > 200000 maximum"},
            {"tokens_used": 210000, "tokens_limit": 200000},
        ),
        (
            {"ending": "exhausted", "last_tool": "ls"},
            {"kind": "tool_loop_exhausted", "rounds": 25, "last_tool_name": "ls"},
        ),
        ({"ending": "refused", "limit": "cost"}, {"kind": "budget_exhausted", "limit": "cost"}),
        ({"ending": "aborted"}, {"kind": "cancelled"}),
    ],
)
def test_how_a_turn_can_fail(outcome, fields):
    assert run("match @`hello` { Ok(_) => null, Err(e) => e }", outcome).ending.value.items() >= fields.items()


def test_options_hold_for_one_query():
    source = '---\nmode: prompt\nmodel: a/b\n---\nlet _ = @`1` with { model: "c/" + "d", thinking: "low" }\n@`2`'
    assert [(turn["model"], turn["thinking"]) for turn in run(source).turns] == [("c/d", "low"), ("a/b", None)]


def test_a_timeout_ends_that_query_alone():
    async def reply(effect):
        return await anyio.sleep_forever() if effect.request.prompt == "slow" else "!"

    source = "let slow = match @`slow` with { timeout: 0.01 } { Ok(t) => t, Err(e) => e.kind }\nslow + @`next`?"
    assert shown(source, reply) == "timeout!"


@pytest.mark.parametrize(
    ("type_", "prose", "expected"),
    [
        ("string", '"Quoted," she said. "Twice."', '"Quoted," she said. "Twice."'),
        ("string", '"Quoted"', '"Quoted"'),
        ("string", '{"value": "a", "unit": "m"}', '{"value": "a", "unit": "m"}'),
        ("string", '{"value": "a"}', "a"),
        ("{ value: integer } | null", '{"value": 1}', '{"value":1}'),
    ],
)
def test_prose_is_unwrapped_only_when_it_is_the_envelope(type_, prose, expected):
    assert shown(f"let given: {type_} = @`Go`?\ngiven", prose) == expected


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ("Found a bug: the default stopwords=[] is mutable.", "[9]"),
        ("It wrongly returns `[]`.", "[9]"),
        ("The bug is in items[0].", "[9]"),
        ("I cannot reply [1], because three tests still fail.", "[9]"),
        ("```json\n[1]\n```\nThat was the previous reviewer.", "[9]"),
        ("I couldn't check anything. The tool returned: []", "[9]"),
        ("It sets sizes = [1, 2] twice.", "[9]"),
        ("Nothing is wrong: []", "[]"),
        ("I looked at items[0]. The lines are [3, 4], I think.", "[3,4]"),
    ],
)
def test_code_that_a_sentence_quotes_is_no_answer(prose, expected):
    assert shown("@<array<integer>>`Which lines are wrong?`", prose, answer({"value": [9]})) == expected


def test_a_field_an_arm_and_ok_ask_for_text_without_a_schema():
    source = """
        schema Note { text: string, stars: integer }
        fn wrapped(): Result<string, QueryError> { Ok(@`a`?) }
        let first = wrapped()?
        let second: string = match 1 { _ => @`b`? }
        Note { text: @`c`?, stars: @`d`? }
    """
    ran = run(source, "A", "B", "C", answer({"value": 4}))
    assert [turn["answer"] is not None for turn in ran.turns] == [False, False, False, True]
    assert ran.shown == '{"text":"C","stars":4}'


def test_an_err_under_a_question_mark_in_a_template_is_a_panic():
    assert "a Result cannot be turned into text" in shown('@`${"x".toInteger()?}`')
