"""Real Pi with a scripted model, for the tests, the benchmarks and the demo."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PI = str(ROOT / "node_modules" / ".bin" / "pi")
THETA = str(Path(sys.executable).with_name("theta"))
THETA_LSP = str(Path(sys.executable).with_name("theta-lsp"))
