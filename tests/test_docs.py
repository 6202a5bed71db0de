"""The manual's Theta is checked, its links lead somewhere, and it names all that is built in."""

import re
import subprocess
from pathlib import Path

import pytest

from check.support import HEAD, check
from harness import ROOT
from theta_interp.check import builtins, error_types, header
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.types import ObjectType
from theta_interp.report import render
from theta_interp.syntax.tokens import RESERVED

SKILL = ROOT / "skills" / "authoring-thetas" / "SKILL.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), SKILL]
SNIPPETS = [
    pytest.param(found[2], bool(found[1]), id=f"{page.name}:{text[: found.start()].count(chr(10)) + 1}")
    for page in PAGES
    for text in [page.read_text("utf-8")]
    for found in re.finditer(r"(?ms)^```theta( wrong)?\n(.*?)^```$", text)
]
# What the snippets import.
LIBRARIES = {"text.thetalib": "schema Entry { title: string }\nfn slug(title: string): string { title }"}


@pytest.mark.parametrize(("source", "is_wrong"), SNIPPETS)
def test_snippet(source, is_wrong):
    files = {"main.theta": source if source.startswith("---") else HEAD + source, **LIBRARIES}
    found = [each for each in check(files) if each.code not in UNUSED_CODES]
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


def manual(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_manual_names_every_setting_option_and_kind_of_error():
    kinds = [variant.fields["kind"].type.value for variant in error_types.QUERY_ERROR.target.members]
    for page, names in {"language.md": [*header.HEADER_KEYS, *kinds], "queries.md": builtins.CALL_OPTIONS}.items():
        assert [name for name in names if f"`{name}`" not in manual(page)] == []


def test_the_manual_lists_the_keywords():
    paragraphs = manual("language.md").partition("## Keywords")[2].split("\n\n")
    assert re.findall("`(.*?)`", paragraphs[2]) == sorted(RESERVED)


def listed(fields):
    return ", ".join(field.name + "?" * field.optional for field in fields)


def spelled(signature):
    """As the manual writes it: `length`, `slice(start, end?)`, `ls({ path?, limit? })`."""
    if signature.parameters is None:
        return signature.name
    if signature.parameters and isinstance(signature.parameters[0].type, ObjectType):
        return f"{signature.name}({{ {listed(signature.parameters[0].type.fields.values())} }})"
    return f"{signature.name}({listed(signature.parameters)}{', …' * signature.variadic})"


def library():
    tables = builtins.METHODS | {
        "functions": builtins.FUNCTIONS,
        "Theta's tools": builtins.THETA_TOOLS | builtins.SESSION_TOOLS,
        "Pi's tools": builtins.PI_TOOLS,
    }
    rows = {title: set(map(spelled, table.values())) for title, table in tables.items()}
    rows["QueryError"] -= rows["object"]
    return rows


def test_the_manual_lists_the_library_as_it_is_declared():
    page = manual("library.md")
    assert [name for names in library().values() for name in names if f"`{name}`" not in page] == []


def test_the_skill_lists_the_library_as_it_is_declared():
    table = SKILL.read_text("utf-8").partition("|---|---|---|")[2]
    rows = re.findall(r"(?m)^\| (.*?) \| (.*?) \|", table)
    assert {title: set(re.findall("`(.*?)`", names)) for title, names in rows} == library()


def test_the_skill_is_short():
    assert len(SKILL.read_text("utf-8").split()) < 2500


def test_pi_offers_the_skill_and_its_commands_work_from_the_project(project):
    project.print("hello")
    skill = Path(re.search(r"<location>(.*authoring-thetas.*)</location>", project.model.requests[0].system)[1])
    commands = re.findall(r"(?m)^sh .*", skill.read_text("utf-8").replace("SKILL_DIR", str(skill.parent)))
    check_it, format_it, run_it = (command.replace("NAME", "triage") for command in commands)

    def shell(command):
        done = subprocess.run(command, shell=True, cwd=project.dir, env=project.env, capture_output=True, text=True)
        return done.returncode, done.stdout

    project.write(".pi/theta/triage.theta", f"{HEAD}nobody")
    status, output = shell(check_it)
    assert (status, "unknown-identifier" in output) == (1, True)
    project.write(".pi/theta/triage.theta", "---\nmode: prompt\nparams:\n  label: string\n---\nlabel")
    assert (shell(format_it)[0], shell(run_it)) == (0, (0, "bug\n"))
