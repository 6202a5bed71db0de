"""Numbers and strings against Node itself."""

import json
import random
import struct
import subprocess

from theta_interp import javascript
from theta_interp.run.library import call_method
from theta_interp.run.text import to_json

ORACLE = """
const calls = JSON.parse(require("fs").readFileSync(0, "utf8"));
const results = calls.map(([target, name, ...rest]) =>
  name === "%" ? target % rest[0] : Object.hasOwn(Math, name) ? Math[name](target) : target[name](...rest));
console.log(JSON.stringify(results.map((result) => JSON.stringify(result))));
"""


def calls(rng):
    def number():
        anything = struct.unpack("d", rng.randbytes(8))[0]
        usual = [rng.randint(-40, 40) / 8, round(rng.uniform(-2, 2), 3), 10.0 ** rng.randint(-9, 23)]
        return rng.choice([*usual, anything if abs(anything) < 1e308 else 0.49999999999999994])

    def text(most=6):
        return javascript.to_units(
            "".join(rng.choices('ab Σİß"\\\n\x00\x1f\u2028\ufeff\x85🌊𐐨', k=rng.randint(0, most)))
        )

    def index():
        return float(rng.randint(-8, 8))

    for _ in range(400):
        yield number(), rng.choice(["toString", "floor", "ceil", "round", "abs"])
        yield number(), "toFixed", float(rng.randint(0, 25))
        yield number(), "%", number()
        yield text(), rng.choice(["trim", "toUpperCase", "toLowerCase"])
        yield text(), rng.choice(["split", "includes", "startsWith", "endsWith", "indexOf"]), text(1)
        yield text(), "indexOf", text(1), index()
        yield text(), "slice", index(), index()
        yield text(), rng.choice(["padStart", "padEnd"]), index(), text(2)


def test_methods_agree_with_node():
    asked = list(calls(random.Random(7)))
    node = subprocess.run(["node", "-e", ORACLE], input=json.dumps(asked), capture_output=True, text=True, check=True)
    for (target, name, *rest), expected in zip(asked, json.loads(node.stdout), strict=True):
        ours = javascript.remainder(target, *rest) if name == "%" else call_method(target, name, *rest)
        assert javascript.from_units(to_json(ours)) == expected, (target, name, rest)
