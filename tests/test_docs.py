"""The manual's Theta is checked, its links lead somewhere, and it names all that is built in."""

import re
import subprocess
from pathlib import Path

import pytest

from check.support import HEAD, check
from harness import ROOT
from theta_interp.check import builtins, error_types, header
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.report import render

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("skills/*/SKILL.md")]
SNIPPETS = [
    pytest.param(found[2], bool(found[1]), id=f"{page.name}:{text[: found.start()].count(chr(10)) + 1}")
    for page in PAGES
    for text in [page.read_text("utf-8")]
    for found in re.finditer(r"(?ms)^```theta( wrong)?\n(.*?)^```$", text)
]


@pytest.mark.parametrize(("source", "is_wrong"), SNIPPETS)
def test_snippet(source, is_wrong):
    found = [
        each for each in check(source if source.startswith("---") else HEAD + source) if each.code not in UNUSED_CODES
    ]
    assert bool(found) == is_wrong, "\n".join(map(render, found))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_language_page_names_all_that_is_built_in():
    page = (ROOT / "docs" / "language.md").read_text("utf-8")
    tables = [*builtins.METHODS.values(), builtins.FUNCTIONS, builtins.THETA_TOOLS, builtins.SESSION_TOOLS]
    names = [name for table in [*tables, builtins.CALL_OPTIONS, header.HEADER_KEYS] for name in table]
    names += [variant.fields["kind"].type.value for variant in error_types.QUERY_ERROR.target.members]
    assert [name for name in names if not re.search(f"`{name}[`(<]", page)] == []


def test_pi_offers_the_skill_and_its_script_checks_a_file(project):
    project.print("hello")
    skill = Path(re.search(r"<location>(.*authoring-thetas.*)</location>", project.model.requests[0].system)[1])
    wrong = project.write("wrong.theta", f"{HEAD}nobody")
    done = subprocess.run(
        ["sh", skill.parent / "theta", "check", wrong], env=project.env, capture_output=True, text=True
    )
    assert (done.returncode, "unknown-identifier" in done.stdout) == (1, True)
