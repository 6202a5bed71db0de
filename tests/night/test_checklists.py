"""The functions for checklists."""

import json

import pytest

from run.running import shown
from theta_interp.checklists import open_items, tick_items, tick_landed

PLAN = """\
# Plan

A note on how to write [ ] boxes.

## Now
- [x] Done already
  - [ ] Left over
* [ ] **Add** [export](http://example.com) to `csv`, for which
the line wraps.
  - as a file
  - [ ] and a part

  ```sh
  - [ ] not a task
  ```
+ Plain note
    - [ ] Add tests
1. [ ] Add tests <!-- soon -->
2) [ ] Add tests
- [ ]
- [ ] Make the café's importer read every format that customers send 🙂. Begin with the three in the tracker.

~~~
- [ ] An example
~~~
<!--
- [ ] Put off
-->

### 1. [ ] A heading

Its reasons.

### Later
	- [ ] Indented by a tab
"""
TITLES = [
    "Left over",
    "Add export to `csv`, for which the line wraps",
    *["Add tests"] * 3,
    "Make the café's importer read every format that customers send 🙂",
    "A heading",
    "Indented by a tab",
]


@pytest.mark.parametrize("saved", [PLAN, "\ufeff" + PLAN.replace("\n", "\r\n").rstrip()], ids=["clean", "windows"])
def test_each_item_is_found_once_and_ticked_alone(saved):
    items = open_items(saved)
    assert [item["title"] for item in items] == TITLES and items == open_items(PLAN)
    assert items[1]["text"].endswith("- [ ] not a task\n  ```") and items[-2]["text"].endswith("Its reasons.")
    assert items[2]["section"] == "Plan / Now / Plain note"
    for item in items:
        ticked = tick_items(saved, [item["id"]])
        assert [each["id"] for each in open_items(ticked)] == [each["id"] for each in items if each is not item]
        assert ticked.replace("[x]", "[ ]") == saved.replace("[x]", "[ ]")
    assert "- [x] and a part\n\n  ```sh\n  - [ ] not" in tick_items(PLAN, [items[1]["id"]])


def test_an_id_follows_the_whole_text_of_its_item():
    first, second = (item["id"] for item in open_items("1. [ ] Fix\n\n   this\n2. [ ] Fix\n\n   that\n"))
    assert [item["id"] for item in open_items("1. [ ] Fix\n\n   that\n")] == [second] != [first]


def test_from_a_program():
    source = f"""
        let list = {json.dumps(PLAN, ensure_ascii=False)}
        let long = open_items(list).filter(item => item.title.includes("🙂"))
        [long[0].title.length, open_items(tick_items(list, long.map(item => item.id))).length]
    """
    assert shown(source) == f"[{len(TITLES[5]) + 1},{len(TITLES) - 1}]"
    assert "longer than the limit of 1,000,000 characters" in shown('open_items("a".repeat(1000001))')


def commit(name, message):
    return f"{name * 40}\n{message}\n\0"


def revert(name, of):
    return commit(name, f'Revert "Ship"\n\nThis reverts commit {of * 40}.')


def edit(*lines):
    return "diff --git a/TODO.md b/TODO.md\n--- a/TODO.md\n+++ b/TODO.md\n" + "".join(f"{line}\r\n" for line in lines)


def test_history_puts_ticks_right_unless_a_person_has_had_their_say():
    open_, done = "- [ ] Ship\r\n  - [ ] a part\r\n", "- [x] Ship\r\n  - [x] a part\r\n"
    mark = f"Ship\n\nTheta-Task: {open_items(open_)[0]['id']}"
    landing, again, written = commit("a", mark), commit("d", mark), edit("+- [ ] Ship")
    untick, tick = edit("-- [x] Ship", "+- [ ] Ship"), edit("-- [ ] Ship", "+- [x] Ship")
    for text, commits, edits, wanted in [
        (open_, landing, written, done),
        (open_, landing, edit("-- [x] Ship", "+* [X]  Ship") + written, done),  # only moved
        (open_, landing, untick + written, open_),
        (open_, again + landing, untick + written, done),
        (open_, landing, written + edit("-- [ ] Ship") + written, open_),  # deleted, and written again
        (open_ + done, landing, written, open_ + done),
        (open_ + done, again + landing, written, done + done),
        (open_, landing, "", open_),  # git does not have the list
        (open_, commit("a", f"{mark}\n\nTheta-Task: other"), written, open_),  # a squash
        (done, revert("b", "a") + landing, written, open_),
        (done, revert("b", "f") + landing, written, open_),  # after a rebase
        (done, revert("b", "a") + landing, tick + written, done),
        (done, revert("c", "b") + revert("b", "a") + landing, written, done),
        (done, again + revert("b", "a") + landing, untick + written, done),
    ]:
        assert tick_landed(text, commits, edits) == wanted, (text, commits, edits)
