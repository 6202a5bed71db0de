"""Python's peer against the shim's, over real pipes, and against mangled input."""

import json
import os
import random
import subprocess

import anyio
import pytest

from harness import ROOT
from theta_bridge.rpc import Peer, RequestError

NODE_SIDE = """
const { Peer } = await import(process.argv[1]);
const peer = new Peer(process.stdin, process.stdout);
let wereCancelled = 0;
peer.methods = {
  bounce: (given) => peer.request("echo", given),
  fail: () => peer.request("missing"),
  wait: (_, signal) => new Promise((done) => signal.addEventListener("abort", () => done(++wereCancelled))),
  count: () => wereCancelled,
};
"""


def test_both_peers_together():
    async def converse(peer):
        peer.methods["echo"] = lambda given: given
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(peer.listen, tasks)
            for text in ["", "\u2028\u2029\n\r\0", "\ud83d alone", "é🌊" * 1_000_000]:
                assert await peer.request("bounce", {"text": text}) == {"text": text}
            with pytest.raises(RequestError, match="no longer serves missing"):
                await peer.request("fail")
            async with anyio.create_task_group() as waiting:
                for _ in range(50):
                    waiting.start_soon(peer.request, "wait")
                await anyio.wait_all_tasks_blocked()
                waiting.cancel_scope.cancel()
            assert await peer.request("count") == 50
            tasks.cancel_scope.cancel()

    flags = ["--experimental-transform-types", "--no-warnings", "--input-type=module"]
    command = ["node", *flags, "-e", NODE_SIDE, ROOT / "node-shim" / "rpc.ts"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        try:
            anyio.run(converse, Peer(node.stdout.fileno(), os.dup(node.stdin.fileno())))
        finally:
            node.kill()


def mangled(rng):
    odd = [None, 1, 1.5, "echo", "$/cancel", [], {}, {"id": []}, "\ud800", True]
    line = json.dumps({key: rng.choice(odd) for key in rng.sample(["id", "method", "params", "error", "result"], 3)})
    data = bytearray(line.encode())
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice([b"\n", b"\xff", b"[" * 3000, b"NaN", b"\0", b'"'])
    return bytes(data)


def survives(seed, folder):
    """Whether a good request is answered after forty bad lines, all cut into pieces at random."""
    rng = random.Random(seed)
    good = {"id": "good", "method": "echo", "params": {"text": "é" * rng.randrange(100)}}
    stream = b"\n".join([*(mangled(rng) for _ in range(40)), json.dumps(good, ensure_ascii=False).encode(), b""])
    reading, writing = os.pipe()
    output = folder / "output"

    async def feed():
        peer = Peer(reading, os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        peer.methods["echo"] = lambda given: given
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(peer.listen, tasks)
            position = 0
            while position < len(stream):
                position += os.write(writing, stream[position : position + rng.randint(1, 2000)])
                await anyio.sleep(0)
                await anyio.sleep(0)
                await anyio.sleep(0)
            os.close(writing)

    anyio.run(feed)
    os.close(reading)
    return json.loads(output.read_bytes().splitlines()[-1]) == {
        "jsonrpc": "2.0",
        "id": "good",
        "result": good["params"],
    }


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_no_line_stops_the_peer(tmp_path):
    infinite_id = 1042
    assert [seed for seed in (*range(40), infinite_id) if not survives(seed, tmp_path)] == []


def test_requests_fail_once_the_other_side_has_ended():
    async def converse(peer, other_side):
        async def ask():
            with anyio.CancelScope(shield=True), pytest.raises(RequestError, match="has ended"):
                await peer.request("anything")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(peer.listen, tasks)
            tasks.start_soon(ask)
            await anyio.wait_all_tasks_blocked()
            os.close(other_side)
        await ask()

    reading, writing = os.pipe()
    anyio.run(converse, Peer(reading, os.open(os.devnull, os.O_WRONLY)), writing)
