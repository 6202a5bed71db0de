"""No text, however mangled, crashes or hangs the parser or the checker. Each test is seeded."""

import faulthandler
import random
import re
from pathlib import Path

import pytest

from check.support import HEAD, cases_in, check, codes, unmarked
from theta_interp.codes import REGISTRY
from theta_interp.report import render
from theta_interp.syntax.tokens import RESERVED

CASES = [unmarked(case.values[0]) for case in cases_in(*sorted(Path(__file__).parents[1].glob("*/cases/*.txt")))]
PIECE = re.compile(r'\w+|\s+|"[^"\n]*"|.', re.DOTALL)
PIECES = [
    *sorted(RESERVED),
    *"`{}()[]<>\\\"'@?:|#.,=-_\n\r\t\0\x85\ufeff\u2028é²😀",
    *("${", "=>", "...", "//", "///", "/*", "par ", "max ", "with ", "subagent ", "parse_json", "QueryError"),
    *("---\n", "&a ", "*a", "!!str ", "? ", "- ", ": ", "1e999", "\\u{", "[]", "Ok(1)", "@`a`"),
    *(" ?? ", "x => ", "(x, i) => ", ".map(", ".reduce(", "defer ", "map<", "json", "from_json", "?:", "`${a}`"),
    *("{ a }", "{ a, }", "{ ...a }", "if a { 1 } else { 2 }", " if a => ", "A.B | "),
]


@pytest.fixture(autouse=True)
def watchdog():
    """Turns a hang into a failure that shows where it is."""
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def mangle(text, rng):
    pieces = PIECE.findall(text)
    for _ in range(rng.choice((1, 1, 2, 5))):
        donor = PIECE.findall(rng.choice(list(rng.choice(CASES).values())))
        at, start = rng.randrange(len(pieces) + 1), rng.randrange(len(donor))
        insertions = ([], [rng.choice(PIECES)], donor[start : start + 12], rng.sample(pieces, min(len(pieces), 1)))
        pieces[at : at + rng.choice((0, 1, 1, 6))] = rng.choice(insertions)
    return "".join(pieces)


def assert_survives(files):
    for found in check(files):
        assert found.code in REGISTRY, files
        assert 0 <= found.span.start <= found.span.end <= len(found.span.source.text), files
        assert found.message and found.code in render(found), files


@pytest.mark.parametrize("seed", range(2))
def test_mangled_programs(seed):
    rng = random.Random(seed)
    for _ in range(500):
        files = rng.choice(CASES)
        name = rng.choice(list(files))
        assert_survives(files | {name: mangle(files[name], rng)})


@pytest.mark.parametrize("frame", [HEAD + "%s", "---\n%s\n---\n", "---\nmode: prompt\nparams:\n  a: |\n    %s\n---\n"])
def test_random_tokens(frame):
    rng = random.Random(frame)
    for _ in range(500):
        assert_survives(frame % rng.choice(("", " ")).join(rng.choices(PIECES, k=rng.randint(1, 15))))


def test_random_bytes():
    rng = random.Random(0)
    for _ in range(200):
        assert_survives(HEAD.encode()[: rng.randrange(30)] + rng.randbytes(rng.randrange(40)))


def test_programs_cut_off_anywhere():
    for files in random.Random(0).sample(CASES, 8):
        name, text = next(iter(files.items()))
        for end in range(len(text)):
            assert_survives(files | {name: text[:end]})


def test_each_broken_function_gives_one_message_and_the_others_none():
    sound = "let total = n + 1"
    broken = ["let total = = 1", "let total = (n +", "let total = [n n]", "let total = n)", 'let total = "open']
    rng = random.Random(0)
    for _ in range(100):
        lines = rng.sample([*rng.choices(broken, k=3), sound, sound, sound], 6)
        text = HEAD + "".join(f"fn f{n}(n: integer) {{\n  {line}\n  total\n}}\n" for n, line in enumerate(lines))
        assert [found.span.line for found in check(text)] == [5 + 4 * n for n in range(6) if lines[n] != sound], text
        assert set(codes(text)) <= {"syntax-error", "literal-newline-in-string"}
