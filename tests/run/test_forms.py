"""Templates, lambdas, maps, optional fields, `??`, `match`, `if` as a value and `defer`, as programs see them."""
# ruff: noqa: E501

import json

import anyio
import pytest

from run.running import ROOT, Host, answer, checked, run, shown
from theta_interp.host import SuspensionError
from theta_interp.run import Cleanup, Terms
from theta_interp.run import run as run_module

PIN = "schema Pin { x: integer, y: integer, note?: string }\n"
SIZE = 'enum Size { Small = "s", Large = "l", Huge = "h" }\n'


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("let n = 2\n`${n} of ${[n, 1.5]}`", "2 of [2,1.5]"),
        ('let code = "  a\\n  b"\nfn f(c: string): string {\n  `\n    x:\n      ${c}\n  `\n}\nf(code)', "x:\n    a\n  b"),
        ("`a\\n`", "a\n"),
        ("enum Vote { yes, no }\nmatch Vote.no { Vote.yes => `+`, Vote.no => `${Vote.no}` }", "no"),
        ("[Ok(), Err()].map(r => match r { Ok(v) => [1, v], Err(e) => [0, e] })", "[[1,null],[0,null]]"),
        ("[Ok(1), Err(2)].map(r => match r { Ok() => `ok`, Err() => `err` })", '["ok","err"]'),
        ('let s = "a" + "😀".repeat(70000)\n[to_json(s).length - s.length, s.toUpperCase().length]', "[2,140001]"),
        ('" a ".trimStart() + " b ".trimEnd()', "a  b"),
        ("[1].map(x => ({ x }))", '[{"x":1}]'),
        ('(par for x in ["a"] { Err(x) }).errs().map(e => e.describe())', '["a"]'),
        ("fn f(n: integer | null): integer {\n  let m = n ?? { return 0 }\n  m + 1\n}\n[f(null), f(1)]", "[0,2]"),
        ("let mut sum = 0\nfor n in [1, null, 2] { sum += n ?? { continue } }\nsum", "3"),
        ("let mut a = 0\nfor n in [1, 2] { match n { 1 => if a == 0 { a = 5 }, _ => {} } }\na", "5"),
        ('let n = -2\nmatch n {\n  0 => "a"\n  -1 | -2 => "b"\n  _ => "c"\n}', "b"),
        ("fn f(s: string) { s.length }\nfn g(s: string | null) { null != s ? f(s) : 0 }\ng(`ab`)", "2"),
        ("[\n  `a`\n  `b`\n]", '["a","b"]'),
        ('let map = "a"\nmap<"b"', "true"),
        ("`${`in${1}`} \\${no} \\q`", "in1 ${no} q"),
        (SIZE + "true.toString() + Size.Large.toString()", "truel"),
        ("[1, 2, 3].map((n, i) => n * i).filter(n => n > 0)", "[2,6]"),
        ("[[1], [2, 3]].flatMap(xs => xs.map(x => x + xs.length))", "[2,4,5]"),
        ("[[1, 2].some(n => n > 1), [].some(n => true), [].every(n => false), [1, 2].every(n => n < 2)]", "[true,false,true,false]"),
        ("[[1, 5, 7].find(n => n > 2), [1].find(n => n > 2), [1, 5].findIndex(n => n > 2), [1].findIndex(n => false)]", "[5,null,1,-1]"),
        ("let mut seen = 0\nlet _ = [1, 2, 3].find(n => {\n  seen += 1\n  n == 2\n})\nseen", "2"),
        ('["a", "b"].reduce((text, s, i) => `${text}${i}${s}`, ">")', ">0a1b"),
        ('["a", "b", "a"].reduce((m, s) => m.set(s, (m.get(s) ?? 0) + 1), {})', '{"a":2,"b":1}'),
        (SIZE + "[Size.Huge, Size.Small, Size.Large].sortedBy(s => s)", '["s","l","h"]'),
        ('["bb", "c", "ab", "a"].sortedBy(s => [s.length, s])', '["a","c","ab","bb"]'),
        ('["bb", "c", "ab", "a"].sortedBy(s => -s.length)', '["bb","ab","c","a"]'),
        ('["bb", "c", "ab"].uniqueBy(s => s.length)', '["bb","c"]'),
        ('["bb", "c", "ab"].groupBy(s => `${s.length}`)', '{"2":["bb","ab"],"1":["c"]}'),
        ("fn twice(n: integer): integer { n * 2 }\n[1, 2].map(twice).sum() + [[1], [2]].flat().sum()", "9"),
        ('let rs = ["1", "x"].map(s => s.toInteger())\n`${rs.oks()} ${rs.errs().length} ${rs[0].isOk()}`', "[1] 1 true"),
        ("let xs = [1]\n[0, ...xs, ...xs, 2]", "[0,1,1,2]"),
        ("range(0, 2)" + "".join(f".flatMap(a{n} => [1]" for n in range(25)) + ")" * 25, "[1,1]"),
        (PIN + "let x = 1\nlet p = Pin { x, y: 2 }\n[p, Pin { ...p, y: 3, note: `n` }, { ...p, x: 0 }]",
         '[{"x":1,"y":2},{"x":1,"y":3,"note":"n"},{"x":0,"y":2}]'),
        (PIN + "fn f(p: Pin): string { p.note ?? `${p.x}` }\nf({ y: 1, x: 2 })", "2"),
        ("let a = 1\nlet b = 2\nlet both = { a, b }\n{ ...both, c: both.a }", '{"a":1,"b":2,"c":1}'),
        ("schema S { number: integer, from: string, if?: boolean }\nlet s = S { number: 1, from: `f`, if: true }\n[s.number, s.if]", "[1,true]"),
        ('let a: map<string, integer> = { "x y": 1, z: 2 }\nlet b = a.set("w", 3).remove("x y").set("x y", 4)\nlet c = a.set("z", 9)\n'
         '`${a} ${b} ${c} ${b.length} ${b["w"]} ${a.get("w")} ${a.has("w")} ${a.entries()[0]} ${b.values()} ${a == c.set("z", 2)}`',
         '{"x y":1,"z":2} {"z":2,"w":3,"x y":4} {"x y":1,"z":9} 3 3 null false {"key":"x y","value":1} [2,3,4] true'),
        ("let map = 1\nlet json = 2\nlet defer = true\nif defer { return map<json }\nfalse", "true"),
        (PIN + 'let p: Pin = from_json(`{"y": 2, "x": 1, "z": [[[[[[0]]]]]]}`)?\np', '{"x":1,"y":2}'),
        ('schema A { a: json, b: string | null }\nfrom_json<A>(`{"a": {"k": [1]}}`)?', '{"a":{"k":[1]},"b":null}'),
        ("to_json({ a: [1, {}], b: [] }, 2)", json.dumps({"a": [1, {}], "b": []}, indent=2)),
        ('[null ?? 1, Err(0) ?? 2, Ok(3) ?? 0, Ok(null) ?? 0, null ?? null ?? 5, Ok(Ok(6))??]', "[1,2,3,null,5,6]"),
        ('let n = 5\n(if n < 0 { "a" } else if n < 9 { let m = n\n`b${m}` } else { "c" }) + "!"', "b5!"),
        ('fn f(n: integer): string {\n  if n > 1 { if n > 2 { "many" } else { "two" } } else { return "one" }\n}\n[1, 2, 3].map(f)', '["one","two","many"]'),
        ("fn f(n: integer): string | null { if n > 1 { `a` } else { `b` } }\n[f(1)]", "[null]"),
        (SIZE + 'fn f(s: Size, n: integer): string {\n  match s {\n    Size.Small | Size.Huge if n > 0 => return "r"\n'
         '    Size.Large => "l"\n    _ => "o"\n  }\n}\n[f(Size.Huge, 1), f(Size.Huge, 0), f(Size.Large, 0)]', '["r","o","l"]'),
        ("let mut t = 0\nfor n in range(0, 9) {\n  match n { 0 | 1 => continue, m if m > 3 => break, 2 => {}, _ => t += n }\n}\nt", "3"),
        ('fn f(s: string): integer { s.toInteger()? }\nfn g(): void { f("x")? }\n[f("1") ?? 0, f("x") ?? 0, g().isErr()]', "[1,0,true]"),
        ("fn f(s: string): integer { s.length }\nfn g(s: string | null): integer {\n  if s == null { return 0 }\n  f(s)\n}\ng(`ab`)", "2"),
        ('subagent fn f(): integer { "x".toInteger()? }\nmatch f() { Err(e) => e.describe() + "|" + e.message, Ok(_) => "" }',
         'validation — "x" is not a valid integer|f returned Err: validation — "x" is not a valid integer'),
        ("let a = range(0, 40)\nlet b = a.append(1)\nlet c = b.append(2)\nlet d = b.append(3)\n"
         "[b.length, c[41], d[41], b.slice(-1), b == a.concat([1]), match c.slice(40) { [x, y] => x + y, _ => 0 }]", "[41,2,3,[1],true,3]"),
        ('fn f(): string {\n  if true\n  {\n    return [\n"a"\n"b"\n].join("")\n  }\n  "c"\n}\nlet r = Ok(f())\n?\nr', "ab"),
        ("fn f(p: array<integer>) { let mut a = p\na = a.append(2)\na }\nlet xs = range(0, 40).append(1)\n[f(xs).length, xs.length]", "[42,41]"),
        ('fn any(x) { x }\n"tries: " + any(3)', "tries: 3"),
        ("schema Id { id: integer }\nfn f(row: Id) { row.id }\nlet id = 4\nf({ id })", "4"),
        (PIN + "let pins = [Pin { x: 1, y: 2 }]\n[pins[0] == { x: 1, y: 2 }, pins.includes({ x: 1, y: 2 }), pins.indexOf({ x: 1, y: 3 })]", "[true,true,-1]"),
        (PIN + "let loose = [{ x: 1, y: 2, note: null }]\nlet pins: array<Pin> = loose\npins", '[{"x":1,"y":2}]'),
        ('fn f(): Result<integer, string> { Ok(2) }\nlet none: integer | null = null\nlet one: integer | null = 1\n[(none ?? f())?, (one ?? f())?]', "[2,1]"),
        ('fn down(n: integer): integer {\n  let step = "1".toInteger()?\n  n == 0 ? 0 : down(n - step)? + 2\n}\ndown(3)?', "6"),
        ("[1, 2, 3, 4].sortedBy(n => [n % 2 == 1, -n])", "[4,2,3,1]"),
    ],
)  # fmt: skip
def test_form(source, result):
    assert shown(source) == result


def test_a_lambda_may_ask_and_its_question_mark_leaves_the_function():
    source = "fn f(): array<integer> { [`a`, `b`, `c`].map(s => @`Rate ${s}`?) }\nf() ?? [0]"
    assert shown(source, answer({"value": 4})) == "[4,4,4]"
    host = run(source, answer({"value": 4}), {"ending": "aborted"})
    assert (host.shown, host.prompts) == ("[0]", ["Rate a", "Rate b"])


def test_a_model_may_leave_an_optional_field_out_and_fill_a_map():
    source = PIN + "let pins = @<map<string, Pin>>`Pins`?\npins[`a b`].note ?? `none`"
    assert shown(source, answer({"value": {"a b": {"x": 1, "y": 2}}})) == "none"


def test_parse_json_points_to_the_lenient_reader():
    assert "from_json" in shown(PIN + 'parse_json<Pin>(`{"x": 1, "y": 2, "z": 3}`)?')


@pytest.mark.parametrize(
    "use",
    ['add(any("1"), any("2"))', "add(any(true), any(true))", "let n: number = any(true)\nn + n", "first(any([1, true]))",
     "P { n: any(`1`) }", "fn f(): number { any(null) }\nf()", "let mut n = 0\nn = any(true)\nn + n"],
)  # fmt: skip
def test_a_value_of_unknown_type_is_checked_where_it_enters_a_typed_place(use):
    declarations = "fn any(x) { x }\nfn add(a: number, b: number) { a + b }\nfn first(xs: array<number>) { xs[0] }\n"
    assert "aborted: this must be" in shown(f"schema P {{ n: number }}\n{declarations}{use}")


def test_a_library_calls_the_tools_of_its_theta():
    source = '---\nmode: prompt\ntools: read\n---\nimport { notes } from "./kit.thetalib"\nnotes(`n`)?'
    assert shown(source, "text", kit_thetalib="fn notes(path: string): string { read({ path })? }") == "text"


@pytest.mark.parametrize("ending", ["1", "return 1", '"x".toInteger()?', "[1][2]", "sleep(60000)"])
def test_defer_runs_last_first_however_its_block_ends(ending):
    body = f"let mut n = 1\ndefer {{ @`a${{n}}`? }}\ndefer {{ @`b`? }}\nn = 2\n{ending}"
    host = run(
        f"subagent fn f() {{\n{body}\n}}\nlet _ = f() with {{ timeout: {0.5 if 'sleep' in ending else 60} }}\n@`after`"
    )
    assert host.prompts == ["b", "a2", "after"]


def test_defer_belongs_to_its_own_block_and_its_failure_is_a_warning():
    host = run('for n in [1, 2] {\n  defer { @`end ${n}`?\n"x".toInteger()? }\n  @`${n}`?\n  continue\n}\n`done`')
    assert (host.prompts, host.shown) == (["1", "end 1", "2", "end 2"], "done")
    assert host.warnings == ["theta/runtime/defer-failed"] * 2


def test_defer_does_not_run_when_the_run_is_suspended():
    async def suspend(effect):
        raise SuspensionError

    host = Host([suspend, "ok"])
    with pytest.raises(SuspensionError):
        anyio.run(run_module, checked("defer { @`later`? }\n@`first`"), {}, host, ROOT)
    assert host.prompts == ["first"]


def test_after_a_stop_defer_has_tools_and_no_model_until_it_is_ended():
    source = "---\nmode: prompt\ntools: bash\n---\ndefer { let _ = @`never`\nbash({ command: `one` })?\nsleep(60000) }\n@`wait`"
    cleanup = Cleanup()

    async def main():
        async def stop(effect):
            scope.cancel()
            await anyio.sleep_forever()

        async def stop_again(effect):
            cleanup.end_within(0)
            return "ok"

        host = Host([stop, stop_again])
        with anyio.CancelScope() as scope:
            await run_module(checked(source), {}, host, ROOT, Terms(cleanup=cleanup))
        return host

    host = anyio.run(main)
    assert (host.prompts, host.effects[1].request.kind, host.warnings) == (
        ["wait"],
        "tool",
        ["theta/runtime/defer-failed"],
    )


def test_recursion_that_branches_through_lanes_meets_its_limit():
    assert "`par for` is nested more than" in shown("fn f(): integer { (par for n in [1, 2] { f() })[0]? }\nf()")
