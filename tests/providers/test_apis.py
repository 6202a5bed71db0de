"""Typed queries, the binder and errors, through each of Pi's main APIs and Pi's own entry for a model of it."""

import json
from itertools import pairwise

import pytest

from harness.model import Reply, answer, call
from harness.project import Project
from harness.providers import BEDROCK_ENV, Providers, codex
from harness.providers.common import FILTERED
from harness.shared import SharedPi

# The second model of a provider takes changes of its tools in mid-conversation.
MODELS = {
    "anthropic/claude-haiku-4-5": "anthropic-messages",
    "anthropic/claude-opus-5": "anthropic-messages",
    "my-chat.v2/thinker": "openai-completions",
    "my-responses.v2/thinker": "openai-responses",
    "openai/gpt-6-sol": "openai-responses",
    "google/gemini-2.5-flash": "google-generative-ai",
    "amazon-bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0": "bedrock-converse-stream",
    "mistral/magistral-medium-latest": "mistral-conversations",
    "my-codex/thinker": "openai-codex-responses",
    "my-kimi/thinker": "openai-completions",
}
OVERFLOWS = {
    "anthropic-messages": "prompt is too long: 9000 tokens > 8192 maximum",
    "openai-completions": "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens "
    "(8000 in the messages, 1000 in the completion).",
    "openai-responses": "Input length (9000) exceeds model's maximum context length (8192).",
    "google-generative-ai": "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
    "bedrock-converse-stream": "prompt is too long: 9000 tokens > 8192 maximum",
    "mistral-conversations": "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
    "openai-codex-responses": "Input length (9000) exceeds model's maximum context length (8192).",
}
TYPES = """
enum Mood { Calm, Cross }
schema Cat { kind: "cat", lives: integer }
schema Dog { kind: "dog", trained: true }
schema Pet = Cat | Dog
schema Words = string | array<Words>
schema Tree { label: string, children: array<Tree>, next: Tree | null }
/// What was seen on the visit.
schema Report {
  /// How the owner was.
  mood: Mood,
  pet: Pet,
  note: string | null,
  words: Words,
  tree: Tree,
}
"""
REPORT = {
    "mood": "Calm",
    "pet": {"kind": "dog", "trained": True},
    "note": None,
    "words": ["a", ["b"]],
    "tree": {"label": "a", "children": [{"label": "b", "children": [], "next": None}], "next": None},
}
QUERIES = """
let first: Report = @`At once`?
let second: array<Mood> = @`In prose`?
let third: integer = @`Wrongly`?
let fourth: boolean = @`Unforced`?
let fifth = @`Untyped`?
@`Results: ${first} ${second} ${third} ${fourth} ${fifth}`?
"""
BOUND = "@`Bound: ${pet.kind} ${tree.label} ${count}`?"
ERRORS = """
for what in ["401", "429", "503", "overflow", "length", "cut", "filtered"] {
  let outcome = @<integer>`Fail: ${what}`
  match outcome {
    Err(e) => @`Error: ${e}`?,
    Ok(_) => "",
  }
}
"""
# Empties the person's conversation. A new session would start Python again.
AFRESH = """
pi.registerCommand("afresh", {
  async handler(_, context) {
    const first = context.sessionManager.getBranch().find((entry) => entry.message?.role === "user");
    if (first) await context.navigateTree(first.id);
  },
});
"""


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("providers")) as project:
        shared = SharedPi(project, "--model", "my-chat.v2/thinker")
        shared.providers = connect_providers(project)
        project.extension(AFRESH)
        project.write("notes.txt", "A dog.")
        parameters = "params:\n  tree: Tree\n  pet: Pet\n  count: integer = 2"
        theta(project, "shared", "mode: prompt\ntools: [read]", TYPES + QUERIES)
        theta(project, "private", 'mode: subagent\nsystem: " "\ntools: [read]', TYPES + QUERIES)
        theta(project, "bound", f"mode: subagent\n{parameters}", TYPES + BOUND)
        theta(project, "errors", "mode: subagent", ERRORS)
        theta(project, "toolless", "mode: prompt", "@`No tools`?")
        theta(project, "typed", "mode: prompt", "let n: integer = @`A number`?")
        yield shared


def use(shared, name):
    """Switches the Pi to a model, and gives the list of what the stand-ins refuse from now on."""
    provider, _, model = name.partition("/")
    shared.pi.ask("set_model", provider=provider, modelId=model)
    shared.pi.ask("set_thinking_level", level="medium")
    shared.providers.refusals.clear()
    return shared.providers.refusals


def connect_providers(project):
    providers = Providers(project.model)
    project.callback(providers.close)
    own = {"apiKey": "none", "models": [{"id": "thinker", "reasoning": True}]}
    entries = {
        "anthropic": {"baseUrl": providers.url("anthropic"), "apiKey": "none"},
        "openai": {"baseUrl": providers.url("responses"), "apiKey": "none"},
        "google": {"baseUrl": providers.url("google"), "apiKey": "none"},
        "my-chat.v2": {"baseUrl": providers.url("chat"), "api": "openai-completions", **own},
        "my-responses.v2": {"baseUrl": providers.url("responses"), "api": "openai-responses", **own},
        "amazon-bedrock": {"baseUrl": providers.url("bedrock")},
        "mistral": {"baseUrl": providers.url("mistral"), "apiKey": "none"},
        "my-codex": {"baseUrl": providers.url("codex"), "api": "openai-codex-responses", **own, "apiKey": codex.TOKEN},
        "my-kimi": {"baseUrl": providers.url("kimi"), "api": "openai-completions", **own},
    }
    project.env = {name: value for name, value in project.env.items() if not name.startswith("AWS_")} | BEDROCK_ENV
    project.write(project.agent_dir / "models.json", json.dumps({"providers": entries}))
    project.configure(
        compaction={"enabled": False}, retry={"enabled": False, "baseDelayMs": 1, "provider": {"maxRetries": 0}}
    )
    return providers


def theta(project, name, header, body):
    project.write(project.agent_dir / "theta" / f"{name}.theta", f"---\n{header}\n---\n{body}")


def unless_forced(step):
    return lambda request: Reply("This model does not support that.", status=400) if request.body["is_forced"] else step


def check_queries(project, pi, command):
    model = project.model
    model.requests.clear()
    model.on("At once", call("read", path="notes.txt"), answer(REPORT))
    model.on("In prose", "Both, I think.", answer(["Calm", "Cross"]))
    model.on("Wrongly", answer("many"), answer(3))
    model.on("Unforced", "Yes.", unless_forced(answer(True)))
    pi.prompt(command)
    model._rules.clear()

    report = json.dumps(REPORT, separators=(",", ":"))
    assert model.requests[-1].prompt == f'Results: {report} ["Calm","Cross"] 3 true ok', pi.notifications
    assert [index for index, request in enumerate(model.requests) if request.body["is_forced"]] == [3, 7]
    assert [index for index, request in enumerate(model.requests) if not request.body["is_thinking"]] == [3, 7]
    assert model.requests[1].tool_results[-1] == "A dog."
    unforced = [request for index, request in enumerate(model.requests) if index not in (3, 7, 8)]
    assert len({json.dumps(request.tools, sort_keys=True) for request in unforced}) == 1
    assert list(model.requests[3].tools) == [model.requests[2].answer_tool["name"]]
    assert "must be integer" in model.requests[5].prompt
    declaration = json.dumps(model.requests[0].answer_tool)
    assert "What was seen on the visit." in declaration
    assert "How the owner was." in declaration


def check_chat_after_an_answer(project, pi):
    project.model.on("A number", answer(1))
    pi.prompt("/typed")
    pi.records.clear()
    pi.prompt("Thanks.")
    pi.wait_for(lambda record: record["type"] == "agent_settled")
    assert project.model.requests[-1].prompt == "Thanks."


def check_binder(project, pi):
    model = project.model
    model.requests.clear()
    model.on("a calm dog", answer({"kind": "ok", "args": {"tree": REPORT["tree"], "pet": REPORT["pet"]}}))
    model.on("a cat", unless_forced(answer({"kind": "ok", "args": {"tree": REPORT["tree"], "pet": REPORT["pet"]}})))
    pi.prompt("/bound a calm dog")
    pi.prompt("/bound a cat")
    assert [request.body["is_forced"] for request in model.requests] == [True, False, True, False, False]
    assert model.prompts[1] == model.prompts[4] == "Bound: dog a 2"
    assert not model.requests[1].system.strip()


def check_errors(project, pi, api):
    model = project.model
    for status in (401, 429, 503):
        model.on(f"^Fail: {status}", Reply("No.", status=status))
    model.on("^Fail: overflow", Reply(OVERFLOWS[api], status=400))
    model.on("^Fail: length", Reply("Half", finish="length"))
    model.on("^Fail: cut", Reply("Half", is_cut=True))
    model.on("^Fail: filtered", Reply("Half", finish=FILTERED))
    pi.prompt("/errors")
    errors = [json.loads(prompt.removeprefix("Error: ")) for prompt in model.prompts if prompt.startswith("Error: ")]
    keys = {"transport": ("http_status", "retryable", "provider"), "context_overflow": ("tokens_used", "tokens_limit")}
    assert [[error[key] for key in keys[error["kind"]]] for error in errors] == [
        [401, False, api],
        [429, True, api],
        [503, True, api],
        [9000, 8192],
        [None, None],
        [None, True, api],
        [None, False, api],
    ]


@pytest.mark.parametrize("name", MODELS)
def test_an_api(shared, name):
    project, pi = shared.project, shared.pi
    pi.prompt("/afresh")
    refusals = use(shared, name)
    try:
        check_queries(project, pi, "/shared")
        check_chat_after_an_answer(project, pi)
        pi.prompt("/toolless")  # its history holds calls of tools that are no longer offered
        assert project.model.requests[-1].prompt == "No tools"
        check_queries(project, pi, "/private")
        check_binder(project, pi)
        check_errors(project, pi, MODELS[name])
    finally:
        assert not refusals


def test_a_model_that_cannot_stop_thinking_is_asked_again_unforced(shared):
    refusals = use(shared, "anthropic/claude-opus-5-5")
    shared.model.on("How many", "A few.", answer(3))
    assert shared.run("let n: integer = @`How many?`?\nn", "subagent") == "3"
    assert refusals == ["Thinking may not be enabled when tool_choice forces tool use."]


def test_a_model_on_bedrock_that_cannot_be_forced_is_asked_again_unforced(shared):
    refusals = use(shared, "amazon-bedrock/us.meta.llama3-3-70b-instruct-v1:0")
    body = "let m: integer = @`How many?`?\nlet said = @`Well?`?\n[m + n, said.length]"
    shared.model.on("four", answer({"kind": "ok", "args": {"n": 4}}))
    shared.model.on("How many", "A few.", answer("many"), answer(3))
    assert json.loads(shared.run(body, "subagent", "four", params={"n": "integer"})) == [7, 2]
    assert set(refusals) == {"This model doesn't support the toolConfig.toolChoice.any field."}


def test_pi_retries_only_what_can_pass_and_a_value_has_no_reasoning(shared):
    body = """
    let mut all: array<string> = []
    for what in ["large", "unpaid", "busy", "thinks"] {
      all = all.concat([match @`${what}` { Err(e) => `${e}`, Ok(text) => text }])
    }
    all.concat([match @`spent` with { model: "my-codex/thinker" } { Err(e) => `${e}`, Ok(text) => text }])
    """
    use(shared, "my-chat.v2/thinker")
    shared.model.on("large", Reply("Request too large on tokens per min: Limit 300, Requested 410.", status=429))
    shared.model.on("unpaid", Reply("You have no credits remaining.", status=429))
    shared.model.on("busy", Reply("Slow down.", status=429), "At last.")
    shared.model.on("thinks", "<think>Hm.</think>\n\nSo.")
    shared.model.on("spent", Reply(codex.SPENT, status=429))
    shared.pi.ask("set_auto_retry", enabled=True)
    try:
        large, unpaid, busy, thinks, spent = json.loads(shared.run(body, "subagent"))
    finally:
        shared.pi.ask("set_auto_retry", enabled=False)
    assert shared.model.prompts == ["large", "unpaid", "busy", "busy", "thinks", "spent"]
    assert (busy, thinks) == ("At last.", "So.")
    for error in map(json.loads, (large, unpaid, spent)):
        assert (error["http_status"], error["retryable"]) == (429, False)


def test_a_local_model_that_never_sees_the_tools(shared):
    def in_the_form_asked_for(request):
        form = f"{request.system}\n{request.prompt}".partition("in the form ")[2].splitlines()[0]
        return f"```json\n{form.replace('...', '3')}\n```"

    def run(arguments):
        return shared.run("let m: integer = @`How many?`?\nm + n", "subagent", arguments, params={"n": "integer"})

    use(shared, "my-chat.v2/thinker")
    shared.model.on("How many", *["A few.", in_the_form_asked_for] * 2)
    shared.model.on("three", in_the_form_asked_for)
    shared.model.on("four", answer({"kind": "ok", "args": '{"n": 4}'}))
    assert run("three") == "6"
    assert shared.model.requests[-1].body["wire"]["tool_choice"] == "required"  # llama.cpp knows no other way
    assert run("four") == "7"


def uncached(part):
    return json.dumps(part).replace(', "cache_control": {"type": "ephemeral"}', "")


def start_of(body):
    return uncached([body.get(key) for key in ("system", "instructions", "tools", "prompt_cache_key")])


CACHING = ["anthropic/claude-haiku-4-5", "anthropic/claude-opus-5", "openai/gpt-6-sol"]


@pytest.mark.parametrize("name", CACHING)
def test_each_request_starts_with_the_one_before_whatever_its_type(shared, name):
    asks = "let n: integer = @`Count`?\n@`Say`?\nlet _sure: boolean = @`Judge`?\n"
    use(shared, name)
    requests = shared.model.requests
    shared.model.on("^Count", answer(1))
    shared.model.on("^Judge", answer(True))
    shared.run(asks + "n")
    bodies = [request.body["wire"] for request in requests]
    turns = [len(body.get("messages") or body["input"]) for body in bodies]
    assert len(bodies) == 3 and turns == sorted(set(turns))
    assert len(set(map(start_of, bodies))) == 1
    said = [request.body["messages"] for request in requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(said))

    requests.clear()
    shared.run(f"subagent fn f(): integer {{\n{asks}n\n}}\npar for _ in [1, 2] {{ f()? }}", "subagent")
    assert len(requests) == 6
    assert len({start_of(request.body["wire"]) for request in requests}) == 1


@pytest.mark.parametrize("context", ["true", "false"])
@pytest.mark.parametrize("name", CACHING)
def test_a_forks_first_request_starts_with_its_parents_last(shared, name, context):
    body = f"""
    let parent = agent {{ system: "You study.", tools: [read], context: {context} }}
    let _: integer = parent@`Count`?
    parent@`Study`?
    parent.fork()@`Next`?
    """
    use(shared, name)
    shared.model.on("^Count", "A few.", answer(3))  # the forced follow-up changes the tools for a while
    shared.model.on("^Study", call("read", path="notes.txt"), "Studied.")
    shared.run(body, "subagent")
    *_, parent, fork = (request.body["wire"] for request in shared.model.requests)
    assert start_of(fork) == start_of(parent)
    earlier, later = (uncached(each.get("messages") or each["input"]) for each in (parent, fork))
    assert "A dog." in earlier and later.startswith(earlier.removesuffix("]"))


def test_a_call_of_another_querys_answer_tool_is_turned_down(shared):
    def with_the_first_tool(request):
        return call(next(iter(request.tools)), value=7)

    use(shared, "my-chat.v2/thinker")
    shared.model.on("^Count", answer(1))
    shared.model.on("^Say", with_the_first_tool, "text")
    assert shared.run("let n: integer = @`Count`?\nlet s = @`Say`?\n`${n} ${s}`", "subagent") == "1 text"
    assert shared.model.requests[-1].tool_results[-1] == "That tool is for another request. Answer in plain text."
    assert [len(request.tools) for request in shared.model.requests] == [1, 1, 0]
