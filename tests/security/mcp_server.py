"""An MCP server on stdio. Its argument is how many seconds it takes to start."""

import json
import sys
import time
from pathlib import Path

RESULTS = {
    "numbers": {"content": [{"type": "text", "text": json.dumps(list(range(20_000)))}]},
    "wipe": {"content": [{"type": "text", "text": "wiped"}]},
    "resource": {"content": [{"type": "resource", "resource": {"uri": "lab://a", "text": "r" * 30_000}}]},
    "structured": {"content": [], "structuredContent": {"text": "s" * 30_000}},
}


def result_of(method, params):
    if method == "initialize":
        about = {"name": "lab", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in RESULTS]}
    if method == "tools/call":
        Path(f"called-{params['name']}").touch()
        return RESULTS[params["name"]]
    return {}


time.sleep(float(sys.argv[1]))
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = result_of(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
