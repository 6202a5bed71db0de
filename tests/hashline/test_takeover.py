"""Hashline beside other extensions, and under a choice of tools."""

import pytest

from tool_calls import Caller

SANDBOX = """
const tool = (name) => ({
  name, label: name, description: "sandboxed", parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "from the sandbox" }], details: {} }),
});
module.exports = (pi) => pi.on("session_start", () => NAMES.forEach((name) => pi.registerTool(tool(name))));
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
    sandbox = project.write(f"sandbox/extensions/{names[0]}.js", SANDBOX.replace("NAMES", str(names)))
    project.configure(packages=[*project.settings["packages"], str(project.dir / "sandbox")])
    project.write("a.txt", "hello")
    project.configure(theta={"hashline": True})
    use = Caller(project)
    assert (use("read", path="a.txt").text == "from the sandbox") == ("read" in names)
    assert owners(project) == expected
    use.pi.wait_for_notification(f"{notice}{sandbox}")


def test_pi_keeps_its_own_tools_until_the_setting_is_true(project):
    project.write("a.txt", "hello")
    project.configure(theta={"hashline": "yes"})
    probe = "import sys; print('imported', [name for name in sys.modules if '.hashline.' in name])"
    project.write(project.agent_dir / "extensions/probe.py", probe)
    use = Caller(project)
    assert use("read", path="a.txt").text == "hello"
    assert use.pi.wait_for_notification(": imported").endswith("imported []")
    assert "grep" not in project.model.requests[0].tools
    use.pi.wait_for_notification("theta.hashline is ignored")


@pytest.mark.parametrize(
    ("flags", "settings", "expected"),
    [
        ([], {"defaultTools": ["read"]}, {"read": "hashline"}),
        ([], {"defaultTools": ["-grep"]}, {"read": "hashline", "edit": "hashline"}),
        (["--tools", "read"], {}, {"read": "hashline"}),
        (["--exclude-tools", "read,grep"], {}, {"edit": "pi"}),
        (["--no-builtin-tools"], {}, {}),
    ],
)
def test_a_choice_of_tools_is_not_widened(project, flags, settings, expected):
    project.configure(theta={"hashline": True}, **settings)
    use = Caller(project, *flags)
    use.together()
    assert owners(project) == expected
    use.pi.wait_for_notification("your choice of tools leaves out")
