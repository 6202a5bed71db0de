"""The time and memory of the readers at 5 and 50 MB. Each is measured in a process of its own, on the processor."""

from __future__ import annotations

import argparse
import resource
import sys
import time
from multiprocessing import get_context

from theta_interp import data
from theta_interp.check.types import BOOLEAN, INTEGER, NUMBER, STRING, ArrayType, ObjectType

ROWS = ArrayType(ObjectType.of("Row", id=INTEGER, name=STRING, note=STRING, price=NUMBER, active=BOOLEAN))
NOTE = "a sentence of the length that a title has"
FORMS = {  # what comes first, a row, and what comes last
    "csv": ("id,name,note,price,active\n", f"{{0}},item {{0}},{NOTE},{{0}}.25,true\n", ""),
    "yaml": ("row:\n", f"- id: {{0}}\n  name: item {{0}}\n  note: {NOTE}\n  price: {{0}}.25\n  active: true\n", ""),
    "toml": ("", f'[[row]]\nid = {{0}}\nname = "item {{0}}"\nnote = "{NOTE}"\nprice = {{0}}.25\nactive = true\n', ""),
    "xml": (
        "<a>",
        f'<row id="{{0}}" name="item {{0}}" price="{{0}}.25" active="true"><note>{NOTE}</note></row>\n',
        "</a>",
    ),
}
MOST_GROWTH = 1.5  # of the time and the memory for each MB, from the smaller size to the larger


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(form: str, megabytes: int) -> tuple[float, float]:
    """The seconds, and the MB that the process grows by, with the text and the values."""
    first, row, last = FORMS[form]
    numbers = range(1_000_000, 1_000_000 + megabytes * 10**6 // len(row.format(1_000_000)))
    before = peak_mb()
    text = first + "".join(map(row.format, numbers)) + last
    started = time.process_time()
    value = getattr(data, f"from_{form}")(text, ROWS if form == "csv" else ObjectType.of("File", row=ROWS))
    seconds = time.process_time() - started
    assert (value if form == "csv" else value["row"])[-1]["price"] == numbers[-1] + 0.25
    return seconds, peak_mb() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS))
    parser.add_argument("--sizes", type=int, nargs=2, default=(5, 50), metavar="MB")
    arguments = parser.parse_args()
    small, large = arguments.sizes
    growths = []
    for form in arguments.forms:
        with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            figures = [pool.apply(measure, (form, size)) for size in (small, large)]
        for size, (seconds, megabytes) in zip((small, large), figures, strict=True):
            print(f"{form:>5} {size:3} MB  {seconds:6.2f} s  {megabytes:5.0f} MB of memory")
        growths += [(more / large) / (less / small) for less, more in zip(*figures, strict=True)]
    print(f"For each MB, the larger takes at most {max(growths):.2f} times as much; the target is {MOST_GROWTH}.")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
