"""The style, by example."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

from theta_interp import format as formatter
from theta_interp.format import CannotFormat, format_source, saved_like
from theta_interp.limits import MAX_NESTING, MAX_SOURCE_BYTES, MAX_TREE_DEPTH
from theta_interp.source import Source

STYLED = (Path(__file__).parent / "styled.theta").read_text("utf-8")


def fmt(text):
    return format_source(Source(Path("main.theta"), text))


def test_a_styled_file_stays_as_it_is():
    assert fmt(STYLED) == STYLED


def test_indentation_is_restored():
    assert fmt("\n".join("\t" + line.strip() + " " for line in STYLED.splitlines())) == STYLED


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("", ""),
        ("\n \n", ""),
        ("// alone  ", "// alone\n"),
        ("let  mut a:array<string>=[ 'x' , ]", 'let mut a: array<string> = ["x"]\n'),
        ("""f('say "hi"', 'it\\'s')""", """f('say "hi"', 'it\\'s')\n"""),
        ("a=- -1*(2+3)", "a = - -1 * (2 + 3)\n"),
        ("1. .f()", "1. .f()\n"),
        ("1  .f()", "1 .f()\n"),
        ("\n\na\n\n\n\nb\nc\n\n", "a\n\nb\nc\n"),
        ("if a{\n\nb\n\n}\nelse{}", "if a {\n  b\n} else {}\n"),
        ("let a = 1 let b = 2", "let a = 1\nlet b = 2\n"),
        ("enum E {A\nB='b'}", 'enum E {\n  A,\n  B = "b",\n}\n'),
        ("match a {1=>{b}\n_=>c}", "match a {\n  1 => { b },\n  _ => c,\n}\n"),
        ("match a {Ok( )=>b}", "match a { Ok() => b }\n"),
        ("P {a:1,\nb:2,}", "P { a: 1, b: 2 }\n"),
        ("P {\na:1,b:2}", "P {\n  a: 1, b: 2,\n}\n"),
        ("schema U = A\n  | B", "schema U = A | B\n"),
        ("[a // one\n, b // two\n]", "[\n  a, // one\n  b, // two\n]\n"),
        ("a && // why\nb", "a // why\n  && b\n"),
        ("a+b+\nc+d\n\n+e", "a + b\n  + c + d\n  + e\n"),
        ("if a&&b\n&&c {}", "if a && b\n    && c {}\n"),
        ("a.f().g()\n.h().\nb", "a.f().g()\n  .h()\n  .b\n"),
        ("f()?\n.g({\na:1})", "f()?\n  .g({\n    a: 1,\n  })\n"),
        ("a. // why\nf()", "a // why\n  .f()\n"),
        ("1\n.f()", "1\n  .f()\n"),
        ("for a in b\n.f() {}", "for a in b\n    .f() {}\n"),
        ("f(a,b,\nc,d,\n)", "f(a, b,\n  c, d)\n"),
        ("f(\na,b,\nc)", "f(a, b, c)\n"),
        ("let a = // why\n1", "let a = // why\n  1\n"),
        ("if a {} // why\nelse {}", "if a {} // why\nelse {}\n"),
        ("Ok(// why\na)", "Ok( // why\n  a,\n)\n"),
        ("match a {Ok(b // why\n)=>1}", "match a {\n  Ok(\n    b // why\n  ) => 1,\n}\n"),
        ("@`${ a+f('b') }`", "@`${a + f('b')}`\n"),
        ("@`${a+ // why\n b}`", "@`${a+ // why\n b}`\n"),
        ("if a {\n@`\n\tone  \n\n\n two`\n}", "if a {\n  @`\n\tone  \n\n\n two`\n}\n"),
        ("---\nmode:    prompt \n\n\n---\na", "---\nmode:    prompt \n\n\n---\na\n"),
        ("---\nmode: prompt\n---\n\n\n\n// a", "---\nmode: prompt\n---\n\n// a\n"),
        ("// above\n\n---\nmode: prompt\n---\na", "// above\n\n---\nmode: prompt\n---\na\n"),
        ("if a {\n`\n\t${ a+`${ b }` }  \n`\n}", "if a {\n  `\n\t${a + `${b}`}  \n`\n}\n"),
        ("a.map(x=>x).some(( x,i )=>{i})", "a.map(x => x).some((x, i) => { i })\n"),
        ("a.map(x=>{f()\nx})", "a.map(x => {\n  f()\n  x\n})\n"),
        ("a.reduce((s,x)=>{f()\nx},0)", "a.reduce((s, x) => {\n  f()\n  x\n}, 0)\n"),
        ("[... a,P{... b,c,'d e':1,...f}]", '[...a, P { ...b, c, "d e": 1, ...f }]\n'),
        ("[{a,},P{a},{a,b,}]", "[{ a, }, P { a }, { a, b }]\n"),
        ("a ??b ??\nc? ?", "a ?? b\n  ?? c??\n"),
        ("let a = if b {1} else if c {2} else {3}", "let a = if b { 1 } else if c { 2 } else { 3 }\n"),
        ("let a = if b {1}\nelse {2}", "let a = if b {\n  1\n} else {\n  2\n}\n"),
        (
            "match a {S . A|S.B if b=>return 1\n_=>c+=1}",
            "match a {\n  S.A | S.B if b => return 1,\n  _ => c += 1,\n}\n",
        ),
        ("defer{a}", "defer { a }\n"),
        ("defer{a\n}", "defer {\n  a\n}\n"),
        ("fn f(a:A):B{g(a)}", "fn f(a: A): B { g(a) }\n"),
        ("if a{return 1}else{b+=1}", "if a { return 1 } else { b += 1 }\n"),
        ("while a{if b{break}}", "while a { if b { break } }\n"),
        ("let a=par for b in c max 2{f(b)?}", "let a = par for b in c max 2 { f(b)? }\n"),
        ("for a in b{let c=1 let d=2}", "for a in b {\n  let c = 1\n  let d = 2\n}\n"),
        ("let a=agent{tools:[read as r],cwd:b.c}", "let a = agent { tools: [read as r], cwd: b.c }\n"),
        ("a .fork( )@< A >`b` with{model:c}?", "a.fork()@<A>`b` with { model: c }?\n"),
        ("race  for a in b max 2{f(a)?}?", "race for a in b max 2 { f(a)? }?\n"),
        (
            "par for a in b key a.id\nafter a.needs  max 2{f(a)}",
            "par for a in b key a.id after a.needs max 2 {\n  f(a)\n}\n",
        ),
        ("enum E{A,B,}", "enum E { A, B }\n"),
        ("schema S{a:A,b:B,\nc:C}", "schema S {\n  a: A, b: B,\n  c: C,\n}\n"),
        ("schema S {a ?:map<string,json>,if? as 'b':A}", 'schema S { a?: map<string, json>, if? as "b": A }\n'),
        ("schema S {a:|A // one\n|B}", "schema S {\n  a:\n    | A // one\n    | B,\n}\n"),
        ("let a\n= [\n1\n2\n]", "let a = [1, 2]\n"),
        ("fn f() {\nfor a\nin b // why\n{\nc\n}\n}", "fn f() {\n  for a in b { // why\n    c\n  }\n}\n"),
        ("---\nmode: prompt\n---", "---\nmode: prompt\n---\n"),
    ],
)
def test_small_cases(written, expected):
    assert fmt(written) == expected


@pytest.mark.parametrize(("letter", "fitting"), [("x", 95), ("雪", 47), ("e\u0301", 95)])
def test_a_line_holds_100_columns(letter, fitting):
    assert fmt(f'f("{letter * fitting}")').count("\n") == 1
    assert fmt(f'f("{letter * (fitting + 1)}")').count("\n") == 3


def test_what_is_too_long_for_one_line_takes_as_few_as_read_well():
    a, b, c = ("x" * 45, "y" * 45, "z" * 45)
    assert fmt(f"if {a} {{ return {b} }}") == f"if {a} {{\n  return {b}\n}}\n"
    assert fmt(f"let name = f({a}, {b})") == f"let name = f(\n  {a}, {b},\n)\n"
    assert fmt(f"[{a}, {b}, {c}]") == f"[\n  {a},\n  {b},\n  {c},\n]\n"
    assert fmt(f"[{a}, {b}, {c},\n1]") == f"[\n  {a}, {b},\n  {c},\n  1,\n]\n"
    assert fmt(f"match {a} {{ 1 => {b}, _ => 2 }}") == f"match {a} {{\n  1 => {b},\n  _ => 2,\n}}\n"


def test_a_long_sum_fills_its_lines_and_a_long_condition_does_not():
    name = "x" * 40
    assert fmt("+".join([name] * 4)) == f"{name} + {name}\n  + {name} + {name}\n"
    assert fmt("&&".join([name] * 3)) == f"{name}\n  && {name}\n  && {name}\n"


def test_a_long_chain_breaks_before_a_dot_where_pi_theta_allows_it():
    link = f'.replace("{"x" * 25}", "")'
    assert fmt(f"if a {{ b{link * 4} }}") == f"if a {{\n  b{link * 2}\n    {link * 2}\n}}\n"
    assert not re.search(r"\n *\.", fmt(f"b{link * 4}"))


def test_a_template_starts_where_its_call_does():
    text = dedent("""\
        let checked = check(rules, @`
          Is this right?
        `?)
        """)
    assert fmt(text) == text


@pytest.mark.parametrize("text", ["let a = (1", "a b", "/* old */ a", '"\\q"', "@`open", "---\na: [\n---\nb"])
def test_syntax_errors_give_none(text):
    assert fmt(text) is None


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_line_endings_and_bom_are_given_back(bom, ending):
    original = f"{bom}a+1{ending}@`b{ending}c`"
    assert saved_like(original, fmt(original)) == f"{bom}a + 1{ending}@`b{ending}c`{ending}"


LINKS = MAX_TREE_DEPTH - 2
LEVELS = MAX_NESTING // 2
DEEP = {
    "sum": "a" + "+a" * LINKS,
    "else if": "if a {}" + " else if a {}" * LINKS,
    "ternary": "a?b:" * LINKS + "c",
    "ternary in the middle": "a?" * LINKS + "b" + " :c" * LINKS,
    "fallback": "a  ?? " * LINKS + "b",
    "lambdas": "a.map(x=>{" * LEVELS + "x" + "})" * LEVELS,
    "if values": "let a=" + "(if b{" * LEVELS + "1" + "}else{2})" * LEVELS,
    "not": "! " * LINKS + "a",
    "methods": "a" + ".f( )" * LINKS,
    "methods in a block": "if a {b" + ".f( )" * (LINKS - 2) + "}",
    "hugged calls": "f(a,[" * LEVELS + "b" + "])" * LEVELS,
    "objects": "P{a:" * MAX_NESTING + "1" + "}" * MAX_NESTING,
    "blocks": "if a{" * MAX_NESTING + "}" * MAX_NESTING,
    "matches": "match a{_=>" * MAX_NESTING + "1" + "}" * MAX_NESTING,
    "templates": "@`${ " * LEVELS + "a" + "}`" * LEVELS,
    "types": "let a:" + "array<{a:" * LEVELS + "A" + "}>" * LEVELS + "=1",
}


@pytest.mark.parametrize("name", DEEP)
def test_the_deepest_trees(name):
    once = fmt(DEEP[name])
    assert once not in (None, DEEP[name])
    assert fmt(once) == once


def test_a_tree_past_the_limit_is_refused():
    with pytest.raises(CannotFormat, match="nested too deeply"):
        fmt("!" * 20_000 + "a")


def test_a_file_never_grows_too_large_to_load():
    with pytest.raises(CannotFormat, match="split the file"):
        fmt("a+b\n//" + "x" * (MAX_SOURCE_BYTES - 6))


@pytest.mark.parametrize("fault", ["a - b // note", "a + b", "a + (b) // note", "a + // note", "a + c // note"])
def test_a_fault_in_the_layout_never_reaches_the_file(fault, monkeypatch):
    monkeypatch.setattr(formatter, "render", lambda *_: fault)
    with pytest.raises(CannotFormat, match="same program"):
        fmt("a+b // note")
