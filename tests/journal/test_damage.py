"""A damaged journal or test file gives a result or a message. THETA_FUZZ_SECONDS makes each test run that long."""

import json
import os
import random
import time
from contextlib import suppress
from itertools import count

import anyio
import pytest

from journal.test_cutting import HELPER, Program
from journal.world import World
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.reading import read
from theta_interp.journal.writer import JournalError
from theta_interp.testing import yaml_text
from theta_interp.testing.transcribe import transcribe

SECONDS = float(os.environ.get("THETA_FUZZ_SECONDS", 0))
TEXTS = [
    "",
    "1",
    "1/1",
    "2/0/1",
    "01",
    "no",
    "1e3",
    "~",
    " a \n\n b\t\n",
    "\r\n",
    "\x1b[2J",
    "\0",
    "\ud800",
    "\u2028é😀",
]
TEXTS += ["turn", "timeout", "ask_human", "call", "finish", "resume", "end", "- a: #", "\x85", "\ufeff", "a\n", "\n a"]
ODD = [None, True, 0, -1, 1.5, 1e21, 10**30, [], {}, [[]], [0, 99999], [{}], {"value": None}, {"code": "x"}, *TEXTS]


def seeds(quick):
    deadline = time.monotonic() + SECONDS
    for seed in count():
        if seed >= quick and time.monotonic() > deadline:
            return
        yield random.Random(seed)


def twisted(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.9:
        key = chance.choice(list(value))
        others = {name: item for name, item in value.items() if name != key}
        return others if chance.random() < 0.15 else {**value, key: twisted(value[key], chance)}
    if isinstance(value, list) and value and chance.random() < 0.8:
        at = chance.randrange(len(value))
        return [*value[:at], twisted(value[at], chance), *value[at + 1 :]]
    return chance.choice(ODD)


def mangled(data, chance):
    lines, at = data.splitlines(keepends=True), chance.randrange(len(data))
    one, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    match chance.randrange(4):
        case 0:
            lines.insert(one, lines[other])
        case 1:
            del lines[one : one + chance.randint(1, 3)]
        case 2:
            return (
                data[:at]
                + chance.choice([b"\xff", b"\0", b"[" * 20000, b"&a *a", b'"', b"\t", b"\n", b"!!x ", b"\\U99999999"])
                + data[at:]
            )
        case _:
            return data[:at] + data[at + chance.choice([1, 10, len(data)]) :]
    return b"".join(lines)


@pytest.fixture
def sample(runs):
    runs.write(HELPER, "params:\n  topic: string\ntools: bash", name="helper")
    ending = '\nlet _ = @`editing`\nnow()\nask_human({ question: "go?", choices: ["y"] })?'
    runs.write(Program(3).text + ending, "tools: bash, ask_human, ./helper.theta")
    runs.start(World())
    runs.resume(World())
    return runs.path.read_bytes()


def test_journals(runs, theta, sample):
    statuses = set()
    for chance in seeds(50):
        lines = sample.splitlines(keepends=True)
        for at in chance.sample(range(len(lines)), 2):
            lines[at] = json.dumps(twisted(json.loads(lines[at]), chance)).encode() + b"\n"
        runs.path.write_bytes(mangled(sample, chance) if chance.random() < 0.4 else b"".join(lines))
        for command in (["runs"], ["trace", runs.path.stem, "--full"], ["test", "--save", runs.path.stem]):
            done = theta(*command)
            assert "\x1b" not in done.out + done.err
            statuses.add((command[0], done.status))
        (runs.folder / "main.test.yaml").unlink(missing_ok=True)
        with suppress(JournalError, DivergenceError):
            runs.resume(World())
            with read(runs.path):
                pass
    assert {("trace", 0), ("trace", 1)} <= statuses


def test_test_files(runs, theta, sample):
    with read(runs.path) as journal:
        text = anyio.run(transcribe, journal, runs.module())
    whole, failures = json.loads(json.dumps(yaml_text.load(text))), 0
    for chance in seeds(80):
        changed = twisted({**whole, "recorded": chance.random() < 0.5}, chance)
        changed = (
            {**whole, "recorded": False, "steps": twisted(whole["steps"], chance)} if chance.random() < 0.5 else changed
        )
        data = mangled(text.encode(), chance) if chance.random() < 0.4 else yaml_text.dump(changed).encode()
        (runs.folder / "main.test.yaml").write_bytes(data)
        done = theta("test", "main.theta")
        assert done.status in (0, 1) and "\x1b" not in done.out and "1 test:" in done.out
        failures += done.status
    assert failures > 20


def test_any_value_comes_back_from_yaml_as_it_was():
    for chance in seeds(500):
        text = "".join(chance.choices(TEXTS, k=chance.randint(1, 3)))
        value = {chance.choice(TEXTS): [text, chance.choice(ODD)], "last": text}
        assert json.dumps(yaml_text.load(yaml_text.dump(value))) == json.dumps(value)
