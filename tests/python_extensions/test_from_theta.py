"""Theta calls Python tools, and its checker knows their arguments."""

import shutil

from harness import ROOT


def test_the_example_and_a_wrong_argument(project):
    shutil.copytree(ROOT / "examples" / "python-tool", project.dir, dirs_exist_ok=True)
    project.write("code.py", "def a(): ...\ndef b():\n    1\n    2\ndef c():\n    1\n")
    project.write(
        ".pi/theta/wrong.theta",
        """
        ---
        mode: prompt
        tools: longest_functions
        ---
        longest_functions({ path: "code.py", count: "two" })?
        """,
    )
    pi = project.rpc("--approve")
    pi.prompt("/split-up code.py")
    assert "b: 3 lines from line 2\nc: 2 lines from line 5\nRead them" in project.model.prompts[-1]
    assert "integer" in pi.wait_for_notification("wrong.theta:5")
