import anyio
import pytest

from run.running import ROOT, Host, checked, run, shown
from theta_interp.run import run as run_module


def test_operands_are_evaluated_left_to_right():
    source = """
        schema Pair { a: string, b: string }
        fn ask(word: string): Result<string, QueryError> { Ok(@`${word}`?.trim()) }
        let pair = Pair { b: ask("1")?, a: ask("2")? + ask("3")? }
        let _ = [@`4`, ask("5")? == "x" && ask("never")? == "x" ? @`never` : @`6`]
        pair
    """
    done = run(source, "b", "a", "A", "ok")
    assert (done.prompts, done.shown) == (["1", "2", "3", "4", "5", "6"], '{"a":"aA","b":"b"}')


def test_a_variable_is_read_before_a_later_operand_changes_it():
    source = """
        let mut n = 1
        let mut xs = [1]
        n += match 0 { _ => { n = 10
          n } }
        [n, xs, match 0 { _ => { xs = xs.append(2)
          xs } }]
    """
    assert shown(source) == "[11,[1],[1,2]]"


def test_growing_in_place_never_shows():
    source = """
        let mut xs = [1]
        let before = xs
        xs = xs.append(2)
        let nested = [xs]
        xs = xs.concat(xs)
        for x in xs { xs = xs.append(x) }
        let mut s = "a"
        let t = s
        s = s + s + "b"
        [before, nested, xs.length, s, t]
    """
    assert shown(source) == '[[1],[[1,2]],8,"aab","a"]'


def test_a_chain_of_additions_sees_the_array_as_it_was():
    source = """
        let mut xs = [1]
        let before = xs
        xs = xs.append(2).concat(xs).append(xs.length)
        xs = xs.append(3).append(xs.length)
        [before, xs]
    """
    assert shown(source) == "[[1],[1,2,1,1,3,4]]"


def test_a_hundred_thousand_items_are_built_one_at_a_time():
    source = """
        let mut xs: array<integer> = []
        let mut ys: array<integer> = []
        let mut s = ""
        for n in range(0, 100000) {
          xs = xs.append(n)
          ys = match n % 2 { 0 => ys.concat([n]).append(n), _ => ys }
          s += "0123456789"
        }
        [xs.length, ys.length, s.length]
    """
    assert shown(source) == "[100000,100000,1000000]"


def test_jumps_leave_match_arms():
    source = """
        fn first_big(xs: array<integer>): integer {
          for x, i in xs {
            let _ = match x { 0 => { continue
              0 }, 9 => { break
              0 }, _ => { if x > 5 { return i }
              0 } }
          }
          return -1
        }
        [first_big([0, 1, 7]), first_big([9, 7])]
    """
    assert shown(source) == "[2,-1]"


def test_shadowing_keeps_the_outer_variable():
    assert shown('let a = 1\nif true {\nlet a = "x"\n}\nlet b = match 5 { a => a }\nlet a = a + b\na') == "6"


def test_patterns():
    source = """
        enum Side { Left }
        schema Box { size: integer, tags: array<string> }
        fn any(x) { x }
        fn name(x): string {
          match x {
            Ok([]) => "empty",
            Err(null) => "null",
            Box { size: 1, tags: [only] } => only,
            Box { size } => "box",
            [-1, _] => "pair",
            "Left" => "word",
            true => "yes",
            _ => "other",
          }
        }
        let given = [
          any(Ok([])), any(Err(null)), any(Box { size: 1, tags: ["t"] }), any(Box { size: 1, tags: [] }),
          any([-1, 0]), any(Side.Left), any(1), any(true),
        ]
        let mut names: array<string> = []
        for each in given { names = names.append(name(each)) }
        names.join(" ")
    """
    assert shown(source) == "empty null t box pair other other yes"


def test_what_a_function_gives():
    source = """
        fn nothing(): void { 3 }
        fn plain(): integer { 1 }
        fn tries() { "2".toInteger()? }
        fn fails() { "x".toInteger()? }
        let failed = match fails() { Ok(_) => "", Err(e) => e.kind }
        [nothing(), plain()?, match plain() { Ok(n) => n, Err(_) => 0 }, tries() == Ok(2), failed]
    """
    assert shown(source) == '[null,1,1,true,"validation"]'


def test_a_query_that_ends_a_branch_ends_the_run_if_it_fails():
    done = run("if true {\n@`first`\n}\n@`second`", {"ending": "error", "error": "500 down"})
    assert (done.prompts, done.shown) == (
        ["first"],
        "theta /main returned Err: transport — 500 down\n  at main.theta:5:1",
    )


def test_the_deepest_code_that_the_checker_allows():
    loops = "".join(f"for i{n} in [1] {{\nlet mut own{n} = 1\n" for n in range(60))
    inner = "total += own0 + own30\nlet lanes = par for x in [1] { x + own1 }\nif stop { return -total }\n"
    function = f"fn deep(stop: boolean) {{\nlet mut total = 1\n{loops}{inner}{'}' * 60}\ntotal\n}}\n"
    chain = " + ".join(["1"] * 900)
    branches = " else ".join(f"if n == {n} {{ m = {n} }}" for n in range(900))
    arms = ", ".join(f"{n} => {n}" for n in range(3000))
    source = (
        f"{function}let n = {chain} - 1\nlet mut m = 0\n{branches}\n[deep(false), deep(true), match m {{ {arms} }}]"
    )
    assert shown(source) == "[3,-3,899]"


def test_a_long_computation_gives_the_same_result_after_pausing():
    source = """
        fn fib(n: integer): integer { n < 2 ? n : fib(n - 1) + fib(n - 2) }
        fn depth(n: integer): integer { n == 0 ? 0 : 1 + depth(n - 1) }
        [fib(29), depth(5000)]
    """
    assert shown(source) == "[514229,5000]"


@pytest.mark.parametrize(
    "source",
    [
        "while true { let _ = 1 }",
        "fn spin(): void { while true { let _ = 1 } }\nspin()",
        "fn wide(n: integer): integer { n == 0 ? 0 : wide(n - 1) + wide(n - 1) }\nwide(200)",
        "par for n in range(0, 500) { while true { let _ = 1 } }",
        "while true { let _ = @`a host that never waits` }",
    ],
)
def test_endless_work_can_be_cancelled(source):
    async def is_cancelled():
        with anyio.move_on_after(0.1) as scope:
            await run_module(checked(source), {}, Host(["ok"]), ROOT)
        return scope.cancelled_caught

    assert anyio.run(is_cancelled)


@pytest.mark.parametrize("effect", ["", "let _ = @`x`\n"])
def test_endless_recursion_is_a_panic(effect):
    lines = shown(f"fn again(): integer {{\n{effect}again() + 1\n}}\nagain()").split("\n")
    assert lines[0] == "theta /main aborted: calls or values are nested too deeply"
    assert len(lines) < 8


def test_a_panic_tells_how_it_was_reached():
    library = "fn pick(xs: array<integer>): integer {\n  xs[5]\n}"
    source = 'import { pick } from "./a.thetalib"\nfn outer(): integer { pick([1]) }\n@`it is ${outer()}`'
    assert shown(source, a_thetalib=library).split("\n") == [
        "theta /main aborted: index out of bounds: 5 not in 0..1",
        "  at a.thetalib:2:3",
        "  in fn pick (main.theta:5:23)",
        "  in fn outer (main.theta:6:11)",
        "  in interpolation ${outer()} (main.theta:6:11)",
        "  help: compare the index with `.length` first",
    ]
