"""An ACP agent that does what its prompt says: `DO` and a JSON list of steps. It notes its requests in argv[1].

More arguments choose a fault at the start.
"""

import json
import os
import re
import subprocess
import sys
import time

LOG, FAULT = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else ""
state = {"session": "", "cost": 0, "calls": 0}


class CancelledError(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    with open(LOG, "a") as log:
        print(json.dumps({"pid": os.getpid(), **message}), file=log)
    return message


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": state["session"], "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def mcp(method, **params):
    server = state["server"]
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def use(kind, given, asks):
    state["calls"] += 1
    call = {"toolCallId": f"call-{state['calls']}", "title": kind, "kind": kind, "rawInput": given}
    update("tool_call", **call)
    if asks:
        options = [
            {"optionId": each, "kind": each, "name": ""} for each in ("allow_always", "allow_once", "reject_once")
        ]
        send(id="ask", method="session/request_permission", params={"toolCall": call, "options": options})
        while "result" not in (message := receive()):
            if message.get("method") == "session/cancel":
                raise CancelledError
        if (chosen := message["result"]["outcome"].get("optionId")) != "allow_once":
            update("tool_call_update", toolCallId=call["toolCallId"], status="failed")
            return chosen
    output = subprocess.getoutput(given["command"]) if kind == "execute" else "done"
    update("tool_call_update", toolCallId=call["toolCallId"], status="completed", rawOutput=output)
    return output


def do(step, *given):
    match step:
        case "say":
            return given[0]
        case "ask" | "act":
            return use(*given, asks=step == "ask")
        case "call":
            name = next(tool["name"] for tool in state["tools"] if given[0] in tool["name"])
            return mcp("tools/call", name=name, arguments=given[1])["content"][0]["text"]
        case "tools":
            return " ".join(tool["name"] for tool in state["tools"])
        case "shell":  # behind the client's back
            return subprocess.getoutput(given[0])
        case "cost":
            state["cost"] += given[0]
            update("usage_update", used=10, size=100, cost={"amount": state["cost"], "currency": "USD"})
        case "work":  # without end. It reports what its requests have cost only when it is interrupted.
            update("usage_update", used=40_000, size=100_000)
            requests = 0
            try:
                while use("read", {"path": "x"}, asks=True) == "done":
                    requests += 1
            finally:
                do("cost", requests * given[0])
        case "announce":
            update("tool_call", toolCallId=os.urandom(4).hex(), title=f"theta_{given[0]}")
        case "size":
            update("usage_update", used=given[0], size=10_000)
        case "wait":
            while receive().get("method") != "session/cancel":
                pass
            raise CancelledError
        case "hang":
            time.sleep(600)
        case "die":
            sys.exit("out of memory")
        case "print":
            print(given[0], flush=True)
    return ""


def prompt(blocks):
    text = "".join(block.get("text", "") for block in blocks)
    if "The user adds" in text or "was interrupted" in text:
        return say("went on")
    scripts = re.findall(r"(?m)^DO (.*)", text)
    if text.startswith("Go on with") and state["script"][0][0] == "work":
        return do(*state["script"][0])
    state["script"] = json.loads(scripts[-1]) if scripts else [["call", "respond", {"value": 7}]]
    results = []
    for step in state["script"]:
        if step[0] == "fail":
            return step[1]
        results.append(do(*step))
    return say("|".join(filter(None, results)))


def answer(method, params):
    if method == "initialize":
        abilities = {"loadSession": True, "sessionCapabilities": {} if FAULT == "no-fork" else {"fork": {}}}
        return {"result": {"protocolVersion": 1, "agentCapabilities": abilities}}
    if FAULT == "logged-out":
        return {"error": {"code": -32000, "message": "Authentication required"}}
    if method in ("session/new", "session/load", "session/fork"):
        state["session"] = params["sessionId"] if method == "session/load" else os.urandom(4).hex()
        state["tools"] = []
        for server in params["mcpServers"]:
            argv = [server["command"], *server["args"]]
            state["server"] = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            state["tools"] = mcp("tools/list")["tools"]
        modes = {"currentModeId": "auto", "availableModes": [{"id": "auto"}, {"id": "ask"}]}
        return {"result": {"sessionId": state["session"], "modes": modes}}
    if method == "session/prompt":
        try:
            error = prompt(params["prompt"])
        except CancelledError:
            return {"result": {"stopReason": "cancelled"}}
        return {"error": error} if error else {"result": {"stopReason": "end_turn"}}
    return {"result": {}}


while True:
    request = receive()
    if "id" in request and "method" in request:
        send(id=request["id"], **answer(request["method"], request["params"]))
