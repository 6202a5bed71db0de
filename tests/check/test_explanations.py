"""Every code is explained, its examples are true, and the manual's table is current."""

from pathlib import Path

import pytest

from check.support import HEAD, ROOT, check
from theta_interp.check.builtins import PI_TOOLS, pi_tool
from theta_interp.check.model import Environment
from theta_interp.check.types import UNKNOWN
from theta_interp.codes import REGISTRY
from theta_interp.codes.explanations import MAIN, explanations
from theta_interp.codes.manual import manual
from theta_interp.diagnostics import has_errors
from theta_interp.filenames import check_file_name

PI = Environment(PI_TOOLS | {"WebSearch": pi_tool("WebSearch", "", UNKNOWN)}, lambda name: "/" in name, [ROOT])


def found_by(means):
    return [name for name, explanation in explanations().items() if explanation.found_by == means]


def diagnose(example, beside, encoding="utf-8"):
    files = example | beside
    if MAIN in files and not files[MAIN].startswith("---"):
        files[MAIN] = HEAD + files[MAIN]
    entry = MAIN if MAIN in files else next(iter(files))
    if misnamed := check_file_name(Path(entry)):
        return [misnamed]
    return check({name: text.encode(encoding) for name, text in files.items()}, PI, entry)


def test_every_code_is_explained():
    assert explanations().keys() == REGISTRY.keys()


def test_the_last_part_of_a_code_is_enough_to_name_it():
    assert len({name.rpartition("/")[2] for name in REGISTRY}) == len(REGISTRY)


@pytest.mark.parametrize("code", found_by("checking"))
def test_the_wrong_example_gives_its_code_and_the_right_one_nothing(code):
    explanation = explanations()[code]
    wrong = diagnose(explanation.wrong, explanation.beside, explanation.wrong_encoding)
    assert (code, REGISTRY[code].severity) in [(found.code, found.severity) for found in wrong]
    assert [found.code for found in diagnose(explanation.right, explanation.beside)] == []


@pytest.mark.parametrize("code", [code for code in found_by("running") if MAIN in explanations()[code].wrong])
def test_the_examples_of_a_run_time_fault_get_as_far_as_running(code):
    explanation = explanations()[code]
    assert not has_errors(diagnose(explanation.wrong, explanation.beside))
    assert diagnose(explanation.right, explanation.beside) == []


def test_the_manual_is_current():
    page = Path(__file__).parents[2] / "docs" / "diagnostics.md"
    assert page.read_text("utf-8") == manual(), "run `python -m theta_interp.codes.manual > docs/diagnostics.md`"
