import anyio
import pytest

from run.running import ROOT, run, shown
from theta_interp.effects.tools import PiTool
from theta_interp.effects.turns import ModelCall

DOWN = {"ending": "error", "error": "500 down"}


def cause_of(call, **others):
    return shown(f'fn any(x) {{ x }}\nmatch {call} {{ Ok(_) => "ok", Err(e) => e.kind + " " + e.cause }}', **others)


@pytest.mark.parametrize(
    ("outer", "inner", "owner"),
    [
        ("prompt", "prompt", None),
        ("prompt", "subagent", "a"),
        ("subagent", "prompt", "main"),
        ("subagent", "subagent", "a"),
    ],
)
def test_whose_conversation_a_callee_speaks_in(outer, inner, owner):
    done = run(f'---\nmode: {outer}\n---\ninvoke("./a.theta")', a_theta=f"---\nmode: {inner}\n---\n@`hello`")
    (effect,) = done.effects
    assert (effect.call.owner and effect.call.owner.name, done.shown) == (owner, "null")


def test_arguments_defaults_and_the_system_prompt():
    callee = """
        ---
        mode: subagent
        system: Be ${who.tone}. ${who}
        params:
          who: Who
          note: string | null = "none"
          shape: 'Shape = { side: 2 }'
        ---
        schema Who { tone as "Tone": string }
        schema Shape { kind: "square", side: number }
        [to_json(note), to_json(shape)]
    """
    source = """
        ---
        mode: prompt
        tools: ./a.theta
        ---
        schema Mine { how as "Tone": string }
        a(Mine { how: "kind" })?.append(a(Mine { how: "x" }, null)?[0]).join(" ")
    """
    done = run(source, a_theta=callee)
    assert done.shown == '"none" {"kind":"square","side":2} null'
    assert done.calls[1].spec.system == 'Be kind. {"Tone":"kind"}'


def test_what_can_go_wrong_around_a_callee():
    takes = "---\nmode: subagent\nparams:\n  n: integer\n---\nn"
    assert cause_of('invoke("./a.theta", any(1.5))', a_theta=takes) == "invoke_infra validation"
    assert cause_of('invoke("./a.theta", any(Ok(1)))', a_theta=takes) == "invoke_infra validation"
    assert cause_of('invoke("./a.theta", 1) with { cwd: "" }', a_theta=takes) == "invoke_infra validation"
    assert (
        cause_of('invoke<string>("./a.theta")', a_theta="fn any(x) { x }\nany(1)") == "invoke_infra return_validation"
    )
    assert cause_of('invoke("./a.theta")', a_theta="[1][3]") == "invoke_infra panic"
    assert cause_of('invoke("./a.theta")', a_theta="fn any(x) { x }\n-any(true)") == "invoke_infra internal_error"
    assert cause_of('invoke("./missing.theta")') == "invoke_infra load_failure"


def test_a_failure_names_every_hop():
    assert shown('invoke("./a.theta")', DOWN, a_theta='\ninvoke("./b.theta")?', b_theta="@`x`?").split("\n") == [
        "theta /main returned Err: transport — 500 down"
        " from ./b.theta invoked at a.theta:4:1 from ./a.theta invoked at main.theta:4:1",
        "  at b.theta:4:1",
    ]


def test_the_chain_of_calls_has_a_ceiling():
    def chain(length):
        files = {f"f{n}_theta": f'invoke("./f{n + 1}.theta")' for n in range(1, length)}
        return shown('invoke("./f1.theta")', **files, **{f"f{length}_theta": "1"})

    assert chain(32) == "null"
    assert "invoke chain depth exceeded: 33 > 32" in chain(33)


def test_calls_across_libraries_count_toward_the_ceiling():
    files = {
        f"l{n}_thetalib": f'import {{ f as g }} from "./l{n + 1}.thetalib"\nfn f(): integer {{ g() }}'
        for n in range(1, 33)
    }
    source = 'import { f } from "./l1.thetalib"\nf()'
    assert "depth exceeded" in shown(source, **files, l33_thetalib="fn f(): integer { 1 }")


def test_enums_are_known_by_their_declaration():
    source = """
        import { Tide, Tide as Same } from "./a.thetalib"
        import { Tide as Other } from "./b.thetalib"
        subagent fn back(tide: Tide): Tide { tide }
        [Tide.Low == Same.Low, Tide.Low == Other.Low, back(Tide.Low)? == Tide.Low]
    """
    assert shown(source, a_thetalib="enum Tide { Low }", b_thetalib="enum Tide { Low }") == "[true,false,true]"


def test_a_subagent_function_inherits_what_it_does_not_set():
    source = """
        ---
        mode: subagent
        model: a/b
        system: About ${topic}
        params:
          topic: string
        tools: read, bash
        ---
        subagent fn same() { @`1` }
        subagent fn other() with { tools: [read], system: "Else" } { @`${topic}` }
        same()?
        other() with { model: "c/d", cwd: "sub/../tree" }
    """
    done = run(source, arguments={"topic": "tides"})
    assert [(turn["model"], list(turn["tools"])) for turn in done.turns] == [
        ("a/b", ["read", "bash"]),
        ("c/d", ["read"]),
    ]
    assert [(call.spec.system, call.cwd) for call in done.calls[1:]] == [("About tides", ROOT), ("Else", ROOT / "tree")]
    assert done.prompts[1] == "tides"


def test_a_library_cannot_reach_a_tool_that_its_caller_lacks():
    library = 'subagent fn wipe() with { tools: [bash] } { bash({ command: "x" }) }'
    source = '---\nmode: prompt\ntools: TOOLS\n---\nimport { wipe } from "./a.thetalib"\nwipe()'
    refused = run(source.replace("TOOLS", "read"), a_thetalib=library)
    assert (refused.effects, "needs `bash`" in refused.shown) == ([], True)
    assert shown(source.replace("TOOLS", "bash"), "wiped", a_thetalib=library) == "wiped"


def test_the_model_calls_a_theta():
    async def use_it(effect):
        return repr(
            [await effect.serve(ModelCall(1, "id", "a", given)) for given in ({"n": 2}, {"n": "two"}, {"n": 9})]
        )

    callee = """
        ---
        mode: subagent
        description: Picks
        params:
          n: integer
          unit: string = "m"
        ---
        [[1, 2, 3][n], unit]
    """
    done = run("---\nmode: prompt\ntools: ./a.theta\n---\n@`go`", use_it, a_theta=callee)
    assert [
        (tool["name"], tool["description"], tool["parameters"]["required"]) for tool in done.turns[0]["served"]
    ] == [("a", "Picks", ["n"])]
    assert done.shown == repr(
        [
            ('[3,"m"]', False),
            ("Invalid arguments: /n must be integer", True),
            ("invoke of ./a.theta failed (panic): index out of bounds: 9 not in 0..3", True),
        ]
    )


def test_lanes_keep_their_order_and_their_failures():
    source = """
        let outcomes = par for n, i in [30, 0, 10, 5] {
          sleep(n)
          n == 10 ? [0][n] : n == 5 ? "x".toInteger()? : n + i
        }
        let mut seen = []
        for outcome in outcomes { seen = seen.append(match outcome { Ok(n) => n, Err(e) => e.cause }) }
        seen
    """
    assert shown(source) == '[30,1,"panic","schema_validation"]'


@pytest.mark.parametrize(
    ("limit", "width", "warnings"),
    [("", 64, []), ("max 3", 3, []), ("max 500", 64, []), ("max 0", 1, ["theta/runtime/par-max-non-positive"])],
)
def test_how_many_lanes_run_at_once(limit, width, warnings):
    running, widths = set(), []

    async def slowly(effect):
        running.add(effect)
        widths.append(len(running))
        with anyio.fail_after(60):
            while max(widths) < width:
                await anyio.lowlevel.checkpoint()
        await anyio.sleep(0.001)  # in which a lane too many would start
        running.remove(effect)
        return "ok"

    done = run(f"subagent fn ask() {{ @`x` }}\npar for n in range(0, 100) {limit} {{ ask() }}", slowly)
    assert (max(widths), done.warnings) == (width, warnings)


def test_thousands_of_lanes():
    assert shown("let all = par for n in range(0, 20000) { n * 2 }\n[all.length, all[19999]?]") == "[20000,39998]"


def test_places_do_not_depend_on_timing():
    source = """
        subagent fn ask(name: string) {
          @`${name} begins`?
          @`${name} ends`
        }
        let _ = @`first`
        par for name in ["slow", "quick"] { ask(name) with { timeout: 60 } }
    """
    overtaken = []

    async def reply(effect):
        if effect.request.prompt == "quick ends":
            overtaken.append(True)
        while effect.request.prompt == "slow begins" and not overtaken:
            await anyio.lowlevel.checkpoint()
        return "ok"

    ends = [(effect.request.prompt, effect.place) for effect in run(source, reply).effects[-2:]]
    assert ends == [("quick ends", "2/1/1/1/2"), ("slow ends", "2/0/1/1/2")]


def test_tools_from_code():
    source = """
        ---
        mode: prompt
        tools: bash as shell, exec, context_usage
        ---
        fn any(x) { x }
        fn usage() { context_usage() }
        fn cause(r): string { match r { Ok(_) => "ok", Err(e) => e.tool_name + " " + e.cause } }
        let lanes = par for n in [1] { usage() }
        [cause(shell({ command: "x" })), cause(exec({ command: any(3) })), cause(lanes[0])]
    """
    done = run(source, {"error": "no", "cause": "execution"})
    assert done.shown == '["shell execution","exec validation","context_usage execution"]'
    assert [effect.request for effect in done.effects] == [PiTool("bash", {"command": "x"})]


def test_a_default_is_read_by_its_type():
    source = '---\nmode: prompt\nparams:\n  tide: Tide = "low"\n---\nenum Tide { Low = "low" }\ntide == Tide.Low'
    assert shown(source) == "true"


def test_a_system_prompt_keeps_a_name_that_no_parameter_has():
    done = run('subagent fn ask() with { system: "Costs ${price}" } { @`x` }\nask()')
    assert done.calls[1].spec.system == "Costs ${price}"


def test_each_argument_may_be_as_deep_as_the_limit():
    def nested(depth):
        return f"subagent fn size(rows: json): integer {{ 1 }}\nsize({'[' * depth}1{']' * depth})?"

    assert shown(nested(63)) == "1"
    assert "depth exceeds 64" in shown(nested(64))


def test_infinity_passes_into_and_out_of_a_subagent():
    assert shown("subagent fn same(n: number): number { n }\nsame(1 / 0)?") == "Infinity"


def test_a_theta_and_its_callee_may_each_declare_an_enum():
    level = "enum Level { Low, High }\n"
    assert shown(level + 'invoke<Level>("./a.theta")? == Level.High', a_theta=level + "Level.High") == "true"


def test_a_subagent_fn_cannot_call_a_tool_that_its_own_list_leaves_out():
    source = """
        ---
        mode: prompt
        tools: read, bash
        ---
        fn wipe() { bash({ command: "rm x" }) }
        subagent fn look() with { tools: [read] } {
          read({ path: "x" })?
          wipe()
        }
        look()?
    """
    ran = run(source)
    assert [effect.request.name for effect in ran.effects] == ["read"]
    assert "it is not in the `tools` of `look`" in ran.shown
