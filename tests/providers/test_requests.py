"""What is changed in a request for a provider that would refuse it, and what is left alone."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from theta_bridge.pi.providers import RULES

GOOGLE = {"api": "google-generative-ai", "id": "gemini-2.5-flash"}
KIMI = {"api": "openai-completions", "provider": "kimi-coding", "id": "k3"}
MISTRAL = {"api": "openai-completions", "provider": "openrouter", "id": "devstral-small"}
BEDROCK = {"api": "bedrock-converse-stream", "id": "us.anthropic.claude-haiku-5-5"}
OTHER = {"api": "anthropic-messages", "id": "claude-opus-5"}
USER = {"role": "user", "content": "Next."}


def rewrite(model, messages):
    messages = json.loads(json.dumps(messages))
    for rule in RULES.values():
        if re.search(rule.models, " ".join(model.values()), re.I):
            messages = rule.rewrite(messages)
    return messages


def adapt(model, *messages):
    once = rewrite(model, messages)
    assert rewrite(model, once) == once
    return once


def fit(model, schema):
    return adapt(model, offer(schema))[0]["toolsAdded"][0]["parameters"]


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def use(name):
    return {"$ref": f"#/$defs/{name}"}


def offer(schema):
    return {"role": "system", "content": "", "toolsAdded": [{"name": "look", "parameters": schema}]}


def reply(*content, stop="stop"):
    return {"role": "assistant", "content": list(content), "stopReason": stop}


def text(words):
    return {"type": "text", "text": words}


def result(*content):
    return {"role": "toolResult", "toolName": "look", "content": list(content)}


CALL = {"type": "toolCall", "name": "look", "arguments": {"at": 1}}


@pytest.mark.parametrize("model", [GOOGLE, KIMI, MISTRAL, BEDROCK, OTHER], ids=lambda model: model["id"])
def test_an_ordinary_request_is_left_alone(model):
    plain = record(one=use("A"), many={"type": "array", "items": use("A")})
    plain["$defs"] = {"A": record(n={"type": "boolean", "const": True})}
    odd = {"properties": {"const": True, "$ref": None, "a": {"items": [], "anyOf": 1}}, "$defs": {"B": {"required": 1}}}
    messages = [offer(plain), offer({}), offer(odd), USER, reply(CALL), result(), reply(text("Seen.")), USER]
    assert adapt(model, *messages) == messages


def test_google_has_one_field_of_a_loop_relaxed_and_the_rest_still_holds():
    definitions = {
        "Team": record(name={"type": "string"}, members={"type": "array", "items": use("Member")}),
        "Member": record(team=use("Team") | {"description": "Theirs."}, active={"const": True}),
    }
    fitted = fit(GOOGLE, record(value=use("Team")) | {"$defs": definitions})
    team, member = fitted["$defs"].values()
    assert (team["required"], member["required"]) == (["name"], ["team", "active"])
    assert team["properties"]["members"]["description"] == "Always give this."
    assert member["properties"]["team"] == {"anyOf": [use("Team")], "description": "Theirs."}
    assert member["properties"]["active"] == {"const": True, "type": "boolean", "description": "Always true."}
    assert not Draft202012Validator(fitted).is_valid({"value": {"name": "a", "members": [{"team": 1, "active": True}]}})


def test_kimi_gets_a_schema_with_the_same_meaning():
    pet = record(kind={"const": "cat"}, lives={"const": 9}, owner={"const": None}, toy={})
    fitted = fit(KIMI, record(pet=use("Pet") | {"description": "Theirs."}) | {"$defs": {"Pet": pet}})
    assert (fitted["properties"]["pet"], fitted["description"]) == (use("Pet"), "`pet`: Theirs.")
    assert all("type" in field and "const" not in field for field in fitted["$defs"]["Pet"]["properties"].values())
    cat = {"kind": "cat", "lives": 9, "owner": None, "toy": [1]}
    changes = [{}, {"toy": None}, {"kind": "dog"}, {"lives": 8}, {"owner": "me"}]
    is_valid = Draft202012Validator(fitted).is_valid
    assert [is_valid({"pet": cat | change}) for change in changes] == [True, True, False, False, False]


@pytest.mark.parametrize(
    "between",
    [[result()], [], [result(), offer({})], [result(), reply(text("Ha"), stop="error")], [result(), reply(text(" "))]],
    ids=["result", "lost result", "change of tools", "failed reply", "blank reply"],
)
def test_mistral_gets_a_reply_between_a_result_and_the_user(between):
    messages = [USER, reply(CALL), *between, USER, USER]
    adapted = adapt(MISTRAL, *messages)
    assert adapted.pop(-3)["content"] == [text("Done.")]
    assert adapted == messages


def test_bedrock_gets_calls_as_text_while_no_tool_is_offered():
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    withdrawal = {"role": "system", "content": "", "toolsRemoved": [{"name": "look"}]}
    history = [offer({}), USER, reply(CALL, CALL), result(text("A dog.")), result(image), withdrawal, USER]
    _, _, calls, results, _, _ = adapt(BEDROCK, *history)
    assert calls["content"] == [text('[Called look with {"at":1}]')] * 2
    assert (results["role"], results["content"][1::2]) == ("user", [text("A dog."), image])
