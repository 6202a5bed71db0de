import pytest

from theta_bridge.extensions.hashline.labels import Snapshot, anchor_of

# Computed apart from the code under test, in JavaScript.
VECTORS = [
    ("", "47DEQpj8", "zyb"),
    ("hello", "LPJNul-w", "avr"),
    ("hello world\n", "qUiQTy8P", "vnd zyb"),
    ("x = 1\r\n\tx=1\rx\x0b=\x0c1", "ZOnAoeFx", "lgf lgf lgf"),
    ("\ufeffsalt\n", "AfY1Gcsm", "jmv zyb"),
    ("\ufeff\ufeffsalt", "B2W3IMCy", "jmv"),
    ("\ufeff\ufeff\ufeffsalt", "9als7e_2", "egm"),
    ("na\xefve\nnai\u0308ve", "qD9d4MeW", "brf ngk"),
    ("a\xa0b\na\u2028b\na\x85b\na b", "iQnogQ2m", "scy ads exx tre"),
    ("\U0001f98a \u72d0\r\r\n", "-DENRCEf", "vra zyb zyb"),
]


@pytest.mark.parametrize(("text", "tag", "anchors"), VECTORS)
def test_tags_and_anchors(text, tag, anchors):
    file = Snapshot.of(text.encode())
    assert (file.tag, " ".join(map(anchor_of, file.lines))) == (tag, anchors)
