"""What docs/architecture.md says of the shim. `lint-imports` holds the Python side to the same page."""

import re
import subprocess
from graphlib import TopologicalSorter
from typing import get_args

from harness import ROOT
from theta_bridge.pi import protocol

FOLDER = ROOT / "node-shim"
SHIM = {path: path.read_text("utf-8") for path in FOLDER.rglob("*.ts")}
INTERNALS = FOLDER / "agent" / "internals.ts"


def test_both_sides_of_the_protocol_have_the_same_methods_and_version():
    text = SHIM[FOLDER / "protocol.ts"]
    parameters = text.partition("export interface Parameters {")[2].partition("\n}")[0]
    assert set(re.findall(r'(?m)^  "?([\w.]+)"?:', parameters)) == set(get_args(protocol.Method))
    turn = text.partition("export interface TurnRequest")[2].partition("\n}")[0]
    assert set(re.findall(r"(?m)^  (\w+):", turn)) == protocol.TurnRequest.__annotations__.keys()
    assert f"export const PROTOCOL = {protocol.PROTOCOL};" in text


def test_the_shim_stays_small():
    lines = {path: len(text.splitlines()) for path, text in SHIM.items()}
    assert sum(count for path, count in lines.items() if path.parent == FOLDER) <= 1100
    assert sum(lines.values()) < 2200


def test_the_shim_has_no_import_cycle():
    imports = {
        path: [(path.parent / name).resolve() for name in re.findall(r'(?m)^(?!import type).*"(\.[./\w]+\.ts)"', text)]
        for path, text in SHIM.items()
    }
    assert list(TopologicalSorter(imports).static_order())[-1] == FOLDER / "index.ts"


def test_the_shim_names_theta_only_where_it_starts_python_or_says_why_it_could_not():
    naming = {path.name for path, text in SHIM.items() if re.search(r"(?i)theta(?!_bridge/)|loom", text)}
    assert naming == {"index.ts", "python.ts"}


def test_only_one_file_of_the_shim_reads_pis_private_fields_or_changes_its_objects():
    assert [path for path, text in SHIM.items() if re.search(r"""(\.|\[")_[a-z]""", text)] == [INTERNALS]
    sample = ROOT / "tests" / "changes_to_pi.sample.ts"
    command = ["node", ROOT / "tests" / "changes_to_pi.cjs", sample, *SHIM.keys() - {INTERNALS}]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    assert found == [f"{sample}:{line}" for line in range(6, 13)]
