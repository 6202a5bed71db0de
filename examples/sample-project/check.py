"""Tests the basket, and prints the failures as JSON."""

import json
import sys

import basket

CASES = {
    "total counts quantities": (basket.total([(250, 2), (100, 1)]), 600),
    "small orders pay shipping": (basket.shipping(4999), 495),
    "shipping is free from 50.00": (basket.shipping(5000), 0),
}
failures = [
    {"test": name, "message": f"got {actual}, expected {expected}"}
    for name, (actual, expected) in CASES.items()
    if actual != expected
]
print(json.dumps({"failures": failures}, indent=2))
sys.exit(bool(failures))
