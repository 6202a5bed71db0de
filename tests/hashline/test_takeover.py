"""Hashline beside other extensions, and under a choice of tools."""

import pytest

from harness.model import call

SANDBOX = """
const tool = (name) => ({
  name, label: name, description: "sandboxed", parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "from the sandbox" }], details: {} }),
});
export default (pi) => pi.on("session_start", () => NAMES.forEach((name) => pi.registerTool(tool(name))));
"""


def owners(project):
    def owner(description):
        return "sandbox" if description == "sandboxed" else "hashline" if "anchor" in description else "pi"

    tools = project.model.requests[0].tools
    return {name: owner(tools[name]["description"]) for name in ("read", "grep", "edit") if name in tools}


@pytest.mark.parametrize(
    ("names", "expected", "notice"),
    [
        (["read"], {"read": "sandbox", "edit": "pi"}, "Hashline is off: read belongs to "),
        (["grep"], {"read": "hashline", "edit": "hashline"}, "Hashline replaces only read and edit: grep belongs to "),
    ],
)
def test_a_package_that_starts_after_ours_keeps_its_tools(project, names, expected, notice):
    sandbox = project.write("sandbox/extensions/box.ts", SANDBOX.replace("NAMES", str(names)))
    project.configure(packages=[*project.settings["packages"], str(project.dir / "sandbox")])
    project.write("a.txt", "hello")
    project.model.on("look", call("read", path="a.txt"), "done")
    done = project.print("look", "--hashline")
    assert owners(project) == expected
    assert f"{notice}{sandbox}" in done.stderr
    assert (project.model.requests[1].tool_results == ["from the sandbox"]) == ("read" in names)


@pytest.mark.parametrize(
    ("flags", "settings", "expected"),
    [
        (["--tools", "read"], {}, {"read": "hashline"}),
        (["--exclude-tools", "read,grep"], {}, {"edit": "pi"}),
        (["--no-builtin-tools"], {}, {}),
        ([], {"defaultTools": ["read"]}, {"read": "hashline"}),
        ([], {"defaultTools": ["-grep"]}, {"read": "hashline", "edit": "hashline"}),
    ],
)
def test_a_choice_of_tools_is_not_widened(project, flags, settings, expected):
    project.configure(**settings)
    done = project.print("hello", "--hashline", *flags)
    assert owners(project) == expected
    assert "your choice of tools leaves out" in done.stderr
