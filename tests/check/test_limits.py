"""Input at a limit is taken, and input past it is refused with one message."""

import pytest

from check.support import HEAD, check, codes
from theta_interp.limits import MAX_FILE_DEPTH, MAX_NESTING, MAX_SOURCE_BYTES, MAX_TREE_DEPTH

NESTINGS = {
    "parentheses": lambda n: "(" * n + "1" + ")" * n,
    "arrays": lambda n: "[" * n + "]" * n,
    "calls": lambda n: "Ok(" * n + "1" + ")" * n,
    "blocks": lambda n: "if true {" * n + "}" * n,
    "matches": lambda n: "match 1 { _ => " * n + "1" + "}" * n,
    "patterns": lambda n: "fn f(x) { match x { " + "[" * (n - 2) + "]" * (n - 2) + " => 1 } }",
    "types": lambda n: "let a: " + "array<" * n + "null" + ">" * n + " = []",
    "inline types": lambda n: "schema A " + "{ a: " * n + "null" + "}" * n,
}
CHAINS = {
    "sums": lambda n: "1" + " + 1" * n,
    "negations": lambda n: "!" * n + "true",
    "methods": lambda n: '""' + ".trim()" * n,
    "ternaries": lambda n: "true ? 1 : " * n + "1",
    "else if": lambda n: "if true {}" + " else if true {}" * n,
}


def test_a_file_may_have_two_megabytes():
    full = HEAD + "//".ljust(MAX_SOURCE_BYTES - len(HEAD), "x")
    assert (len(full), codes(full), codes(full + "x")) == (2 * 1024 * 1024, [], ["source-too-large"])


def test_the_names_of_a_library_that_is_too_large_are_not_reported_too():
    main = HEAD + 'import { a } from "./a.thetalib"\na()'
    assert codes({"main.theta": main, "a.thetalib": " " * (MAX_SOURCE_BYTES + 1)}) == ["source-too-large"]


@pytest.mark.parametrize("kind", NESTINGS)
def test_brackets_may_nest_200_deep(kind):
    assert MAX_NESTING == 200
    assert codes(HEAD + NESTINGS[kind](200)) == []
    assert codes(HEAD + NESTINGS[kind](201)) == ["nesting-too-deep"]


@pytest.mark.parametrize("opener", ["(", "[", "{", "array<"])
def test_brackets_that_never_close_stop_at_the_limit(opener):
    assert codes(HEAD + opener * 5000) == ["nesting-too-deep"]


@pytest.mark.parametrize("kind", CHAINS)
def test_chains_have_a_limit_of_their_own(kind):
    assert codes(HEAD + CHAINS[kind](MAX_TREE_DEPTH - 10)) == []
    assert codes(HEAD + CHAINS[kind](MAX_TREE_DEPTH * 3)) == ["nesting-too-deep"]


def test_frontmatter_has_the_same_limit_on_nesting():
    assert codes("---\nmode: prompt\nx: " + "[" * 199 + "]" * 199 + "\n---") == ["warning:unknown-frontmatter-field"]
    assert codes("---\nmode: prompt\nx: " + "[" * 50_000 + "\n---") == ["nesting-too-deep"]
    assert codes("---\nmode: prompt\nparams:\n  x: " + "array<" * 201 + "\n---") == ["nesting-too-deep"]


def test_aliases_may_not_expand_past_the_size_limit():
    assert codes("---\nmode: prompt\ndescription: &text Plans\nargument-hint: *text\n---") == []
    doubling = "".join(f"k{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(100))
    assert codes(f"---\nmode: prompt\nk0: &a0 x\n{doubling}---") == ["source-too-large"]
    assert codes("---\nmode: prompt\nk: &a [*a]\n---") == ["malformed-frontmatter-yaml"]


@pytest.mark.parametrize(("length", "expected"), [(MAX_FILE_DEPTH - 1, []), (MAX_FILE_DEPTH * 2, ["nesting-too-deep"])])
def test_a_chain_of_files_has_a_limit(length, expected):
    files = {f"{n}.thetalib": f'export {{ a }} from "./{n + 1}.thetalib"' for n in range(length)}
    assert codes(files | {f"{length}.thetalib": "fn a() { 1 }"}) == expected


def test_a_type_that_doubles_with_each_line_is_given_up():
    by_lets = "".join(f"let a{n + 1} = true ? [a{n}] : Ok(a{n})\n" for n in range(100))
    by_calls = "".join(f"fn f{n + 1}() {{ [true ? [f{n}()] : Ok(f{n}())] }}\n" for n in range(100))
    assert codes(HEAD + "let a0 = 1\nfn f0() { 1 }\n" + by_lets + by_calls) == []


def test_in_a_flood_every_mistake_is_listed_and_the_first_have_suggestions():
    found = check(HEAD + "let total = 1\n" + "".join(f"total{n}\n" for n in range(1000)))
    assert len(found) == 1000
    assert (found[0].hint, found[-1].fixes) == ("did you mean `total`?", ())
