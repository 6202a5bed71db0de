"""`open_items` and `tick_items`."""

import json

import pytest

from run.running import shown
from theta_interp.checklists import open_items, tick_items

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
