"""What the person sees in Pi's terminal UI."""

import re

from harness.model import call
from harness.waiting import eventually
from theta_bridge.extensions.hashline.labels import Snapshot

CARDS = """
grep return · src · *.py · ignore case · 9 matches
src/a.py
    1 def f1():
>>  2   return 1
...
>> 14   return 7
… 5 more lines · ctrl+o expand
[9 matches limit reached. Use limit=18 for
more, or refine pattern]
...
read src/a.py · from 2 · 18 lines
 2   return 1
...
11 def f6():
… 8 more lines · ctrl+o expand
[6 more lines in file. Use offset=20 to
continue.]
...
edit src/a.py · 1 range
  1 def f1():
- 2   return 1
+ 2   return "\\x1b[2J"
...
edit src/a.py · 1 range
Stale file hash
"""


def shows_cards(pi):
    """Compares without blanks, so that it does not matter where a line wraps."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in CARDS.split("..."))
    screen = eventually(lambda: re.search(pattern, "".join(pi.screen().split())) and pi.screen(), pi.screen)
    assert not re.search(r"@file|\d#[a-z]{3}", screen)
    return screen


def test_cards_are_clean_numbered_and_highlighted_even_after_a_reload(project):
    path = project.write("src/a.py", "".join(f"def f{number}():\n\treturn {number}\n" for number in range(1, 13)))
    file = Snapshot.of(path.read_bytes())
    change = {"from": file.label(2), "to": file.label(2), "content": '\treturn "\x1b[2J"'}
    edit = call("edit", path="src/a.py", hash=file.tag, edits=[change])
    grep = call("grep", pattern="return", path="src", glob="*.py", ignoreCase=True, context=1, limit=9)
    project.model.on("go", grep, call("read", path="src/a.py", offset=2, limit=18), edit, edit, "finished")
    pi = project.terminal("--hashline", columns=60, rows=120)
    pi.enter("go")
    pi.wait_for("finished")
    assert "\n     1 def f1():\n >>  2   return 1\n" in shows_cards(pi)
    eventually(lambda: re.search(r"\x1b\[[\d;]+m>> .*\x1b\[[\d;]+mreturn\x1b", pi.screen(colors=True)), pi.screen)

    pi.enter("/reload")
    pi.wait_for("Reloaded")
    shows_cards(pi)

    pi.press("C-o")
    pi.wait_until_gone("ctrl.o expand")
    pi.wait_for(r"(?s)>> 18   return 9.*\n 19 def f10")
