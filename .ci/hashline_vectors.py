"""Checks tags and anchors against a JSON list of {"text", "tag", "anchors"}, whose path is the one argument."""

import json
import sys
from pathlib import Path

from theta_bridge.extensions.hashline.labels import Snapshot, anchor_of


def main(path: str) -> int:
    vectors = json.loads(Path(path).read_bytes())
    passed = 0
    for vector in vectors:
        file = Snapshot.of(vector["text"].encode())
        found, expected = (file.tag, list(map(anchor_of, file.lines))), (vector["tag"], vector["anchors"])
        if found == expected:
            passed += 1
        else:
            print(f"{vector['text'][:60]!r}: expected {expected}, found {found}")
    print(f"{passed} of {len(vectors)} hashline vectors pass")
    return 0 if vectors and passed == len(vectors) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
