"""The results as JUnit XML, which CI services read."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from theta_interp.report import printable
from theta_interp.secrets import Secrets
from theta_interp.source import reason_of

from ..failure import CommandError
from .judging import Verdict


def write_junit(path: Path, verdicts: list[Verdict]) -> None:
    totals = {
        "tests": str(len(verdicts)),
        "failures": str(sum(bool(verdict.failure) for verdict in verdicts)),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name="theta")
    secrets = Secrets.of(Path.cwd())
    for verdict in verdicts:
        names = {"classname": verdict.case.theta, "name": verdict.case.test.name, "file": verdict.case.shown}
        attributes = {key: _legal(printable(str(name))) for key, name in names.items()}
        case = ElementTree.SubElement(suite, "testcase", attributes, time=f"{verdict.seconds:.3f}")
        if verdict.failure:
            text = _legal(secrets.mask(verdict.describe()))
            ElementTree.SubElement(case, "failure", message=text.partition("\n")[0]).text = text
    ElementTree.indent(suites)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(suites).write(path, "utf-8", xml_declaration=True)
    except OSError as error:
        raise CommandError(f"{path} cannot be written: {reason_of(error)}") from None


def _legal(text: str) -> str:
    """Of the characters that XML forbids, these two are printable."""
    return text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
