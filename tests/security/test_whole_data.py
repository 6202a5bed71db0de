"""From code, Pi's tools give all the data, with no notice in it."""

import json
import sys
from pathlib import Path

BOM = "\ufeff"
HOOK = """
  pi.on("tool_result", ({ content: [part] }) => {
    if (part?.text?.includes("hush")) return { content: [{ type: "text", text: part.text.replace("hush", "****") }] };
  });
"""


def test_code_gets_all_the_data(project, theta, extension):
    extension(HOOK)
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py")), "0"]}
    project.write(project.agent_dir / "mcp.json", json.dumps({"mcpServers": {"lab": server}}))
    long, names = "x" * 60_000, [f"{'n' * 50}{number:04}.txt" for number in range(1100)]
    files = {"big.py": "old\n" * 3000, "long.txt": f"a\n{long}\nb\n", "late.txt": "x\n" * 2500 + "hush"}
    files |= dict.fromkeys((f"many/{name}" for name in names), "")
    files |= dict.fromkeys(("order/B", "order/a", "order/_z", "order/é/x", "order/f"), "")
    for name, text in files.items():
        project.write(name, text)
    (project.dir / "saved.csv").write_bytes(f"{BOM}old,é\r\nb,c\r\n".encode())
    (project.dir / "latin.txt").write_bytes(b"old\ncaf\xe9\n")
    with (project.dir / "huge").open("wb") as huge:
        huge.write(b"first\n")
        huge.truncate(65 << 20)
    rows = "\n".join(f"big.py:{number}: old" for number in range(1, 3001))
    expected = {
        'read({ path: "big.py" })': files["big.py"],
        'read({ path: "long.txt", offset: 2, limit: 1 })': long,
        'read({ path: "saved.csv" })': "old,é\r\nb,c\r\n",
        'read({ path: "late.txt" })': "x\n" * 2500 + "****",
        'read({ path: "huge", limit: 1 })': "first",
        'bash({ command: "cat saved.csv big.py" })': "old,é\r\nb,c\r\n" + files["big.py"],
        'bash({ command: "true" })': "(no output)",
        'grep({ pattern: "old", glob: "*.py" })': rows,
        'grep({ pattern: "old", path: "big.py", limit: 1, context: 1 })': "big.py:1: old\nbig.py-2- old",
        'grep({ pattern: "xx", path: "long.txt" })': f"long.txt:2: {long}",
        'grep({ pattern: "none", path: "big.py" })': "No matches found",
        'find({ pattern: "many/*.txt" })': "\n".join(f"many/{name}" for name in names),
        'find({ pattern: "*.txt", path: "many", limit: 2 })': "\n".join(names[:2]),
        'find({ pattern: "*.none" })': "No files found matching pattern",
        'ls({ path: "many" })': "\n".join(names),
        'ls({ path: "order", limit: 4 })': "_z\na\nB\né/",
        "resource({})": "r" * 30_000,
        "structured({})": json.dumps({"text": "s" * 30_000}, indent=2),
    }
    errors = {
        'read({ path: "huge" })': "more than 64 MB; read it in parts",
        'read({ path: "latin.txt" })': "is not UTF-8 text (line 2)",
        'read({ path: "big.py", offset: 4000 })': "Offset 4000 is beyond end of file (3001 lines total)",
        'read({ path: "none" })': "ENOENT",
        'edit({ path: "latin.txt", edits: [{ oldText: "old", newText: "new" }] })': "is not UTF-8 text",
        'bash({ command: "cat huge" })': "more than 64 MB",
        'bash({ command: "cat big.py; exit 2" })': f"{files['big.py']}\n\nCommand exited with code 2",
        'bash({ command: "sleep 600", timeout: 0.1 })': "Command timed out after 0.1 seconds",
        'grep({ pattern: "(" })': "regex parse error",
    }
    script = "codemode({ code: \"return (await tools.grep({ pattern: 'xx', path: 'long.txt' }))\" })?"
    body = f"""
let values = [{", ".join(f"{call}?" for call in expected)}]
let errors = [{", ".join(f'match {call} {{ Ok(_) => "ok", Err(e) => e.message }}' for call in errors)}]
write({{ path: "saved.csv", content: read({{ path: "saved.csv" }})?.replace("old", "new") }})?
[values, errors, [{script}]]"""
    tools = "read, write, edit, bash, grep, find, ls, codemode"
    tools += ", mcp__lab__resource as resource, mcp__lab__structured as structured"
    theta("main", body, "subagent", tools=tools)
    done = project.print("/main", "--hashline")
    assert done.returncode == 0, done.stderr
    values, messages, (scripted,) = json.loads(done.stdout)
    assert [call for call, value in zip(expected, values, strict=True) if value != expected[call]] == []
    assert [(call, text) for call, text in zip(errors, messages, strict=True) if errors[call] not in text] == []
    assert "xx... [truncated]" in scripted  # a script's calls are a model's
    assert (project.dir / "saved.csv").read_bytes() == f"{BOM}new,é\r\nb,c\r\n".encode()
    assert (project.dir / "latin.txt").read_bytes() == b"old\ncaf\xe9\n"
