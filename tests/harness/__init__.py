"""Real Pi with a scripted model, for the tests, the benchmarks and the demo."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
