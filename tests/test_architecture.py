"""What docs/architecture.md says of the shim. `lint-imports` holds the Python side to the same page."""

import re
from graphlib import TopologicalSorter
from typing import get_args

from harness.project import ROOT
from theta_bridge.pi import protocol

SHIM = {path.name: path.read_text("utf-8") for path in (ROOT / "node-shim").glob("*.ts")}


def test_both_sides_of_the_protocol_have_the_same_methods_and_version():
    parameters = SHIM["protocol.ts"].partition("export interface Parameters {")[2].partition("\n}")[0]
    assert set(re.findall(r'(?m)^  "?([\w.]+)"?:', parameters)) == set(get_args(protocol.Method))
    assert f"export const PROTOCOL = {protocol.PROTOCOL};" in SHIM["protocol.ts"]


def test_the_shim_has_no_import_cycle():
    imports = {name: re.findall(r'"\./(\w+\.ts)"', text) for name, text in SHIM.items()}
    order = list(TopologicalSorter(imports).static_order())
    assert order[-1] == "index.ts"


def test_only_one_file_of_the_shim_patches_pi_or_reads_its_private_fields():
    assert [name for name, text in SHIM.items() if re.search(r"\bpatch\(|\._[a-z]", text)] == ["internals.ts"]
