"""A run that is cut short anywhere, and resumed, is the run that was never cut."""

import json
import random
from itertools import count

import anyio
import pytest

from journal.world import World
from theta_interp.journal.reading import read
from theta_interp.run.compiler import Compiler
from theta_interp.testing.format import parse
from theta_interp.testing.replay import replay
from theta_interp.testing.transcribe import transcribe

HELPER = 'let a = @`help ${topic}`?\na + bash({ command: "by helper" })?'
FORMS = ("query", "tool", "loop", "lanes", "subagent", "in time", "too late", "delegate", "branch")


class Program:
    """Every step adds to `seen`, on which the later steps and the result depend."""

    def __init__(self, seed):
        self._random, self._names, self._functions = random.Random(seed), count(), []
        forms = ["loop", "lanes", "subagent", FORMS[5 + seed % 4]]
        body = "".join(self._statement(form, 2, True) for form in self._random.sample(forms, len(forms)))
        self.text = f'{"".join(self._functions)}let mut seen = ""\n{body}seen'

    def _block(self, depth, can_ask):
        forms = FORMS if depth else ("query", "tool", "delegate")
        chosen = self._random.choices(forms, k=self._random.randint(1, 2))
        return "".join(self._statement(form, depth, can_ask) for form in chosen)

    def _function(self, depth):
        name, body = f"f{next(self._names)}", self._block(depth - 1, True)
        self._functions.append(f"subagent fn {name}(given: string): string {{\nlet mut seen = given\n{body}seen\n}}\n")
        return name

    def _statement(self, form, depth, can_ask):
        n = next(self._names)
        match form:
            case "query" | "delegate" if can_ask:
                return f"seen += @`{form} {n} ${{seen.length}}`?\n"
            case "loop":
                return f"for _ in [1, 2] {{\n{self._block(depth - 1, can_ask)}}}\n"
            case "branch":
                return f"if seen.length % 2 == 0 {{\n{self._block(depth - 1, can_ask)}}}\n"
            case "lanes":
                lane = f"let mut seen = x{n}\n{self._block(depth - 1, False)}seen + {self._function(1)}(seen)?"
                lanes = f'par for x{n} in ["a", "bb", "ccc"] max {self._random.randint(1, 3)} {{\n{lane}\n}}'
                return f"let lanes{n} = {lanes}\nfor each in lanes{n} {{\nseen += each?\n}}\n"
            case "subagent" | "in time":
                limit = " with { timeout: 60 }" * (form == "in time")
                return f"let got{n} = {self._function(depth)}(seen.slice(-4)){limit}\nseen += got{n}?\n"
            case "too late":
                self._functions.append(
                    f'subagent fn slow{n}(): string {{\n@`start {n}`?\nbash({{ command: "hang" }})?\n}}\n'
                )
                late = f"let got{n} = slow{n}() with {{ timeout: 1 }}\n"
                return f"{late}seen += match got{n} {{ Ok(text) => text, Err(e) => e.kind }}\n"
        return f'seen += bash({{ command: "tool {n} " + seen.slice(-3) }})?\n'


def finished_places(lines):
    """Worked out from the lines alone."""
    return {event["place"] for event in map(json.loads, lines) if event["event"] == "finish"}


@pytest.fixture(params=[2, 12, 13, 31])  # every form, in short runs, since each event costs a resume
def seed(request, runs, monkeypatch):
    compiler = Compiler()
    monkeypatch.setattr("theta_interp.run.Compiler", lambda: compiler)  # compiling is most of a short resume
    monkeypatch.chdir(runs.folder)  # each journal's writer searches this folder for secrets
    runs.write(HELPER, "params:\n  topic: string\ntools: bash", name="helper")
    runs.write(Program(request.param).text, "tools: bash, ./helper.theta")
    return request.param


def test_a_run_that_is_cut_at_any_event_ends_as_the_unbroken_one(runs, seed):
    chance, unbroken, module = random.Random(seed), World(seed), runs.module()
    expected = runs.start(unbroken)
    lines = runs.path.read_bytes().splitlines(keepends=True)
    assert expected != "failed" and len(unbroken.done) > 8

    def cut_and_resume(lines, cut):
        torn = lines[cut][: chance.choice([0, 1, len(lines[cut]) // 2, -1])]
        runs.path.write_bytes(b"".join(lines[:cut]) + torn)
        world = World(chance.random())
        assert runs.resume(world, module=module) == expected
        finished = finished_places(lines[:cut])
        missing = [(at, text) for at, text in unbroken.done if not any(f"{at}/".startswith(f"{p}/") for p in finished)]
        assert sorted(world.done) == sorted(missing)
        assert world.root.ledger.usage == unbroken.root.ledger.usage
        return runs.path.read_bytes().splitlines(keepends=True)

    for cut in range(1, len(lines)):
        resumed = cut_and_resume(lines, cut)
        if chance.random() < 0.2:
            cut_and_resume(resumed, chance.randrange(cut, len(resumed)))


def test_any_cut_makes_a_test_that_passes_and_timing_leaves_no_mark_on_it(runs, seed):
    def saved():
        with read(runs.path) as journal:
            text = anyio.run(transcribe, journal, runs.module())
        anyio.run(replay, runs.module(), parse(text))
        return text

    runs.start(World(1))
    first = saved()
    runs.start(World(2))
    assert saved() == first
    lines = runs.path.read_bytes().splitlines(keepends=True)
    runs.path.write_bytes(b"".join(lines[: len(lines) // 2]))
    assert saved().endswith("unfinished: true\n")
