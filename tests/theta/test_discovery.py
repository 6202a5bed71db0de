import json
import os

import pytest

from harness.project import Project
from harness.shared import SharedPi
from harness.waiting import eventually


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    """A Pi that starts among globs, manifests, old names, packages and files that it refuses."""
    with Project(tmp_path_factory.mktemp("discovery")) as project:
        shared = SharedPi(project, "--approve", "--theta", "one:two:missing", "-e", str(project.home / "given"))
        project.write(".pi/settings.json", "{}")
        put_globs_manifests_and_old_names(project)
        put_packages(project)
        put_what_is_refused(project)
        yield shared


def put(project, path, description="", body="1"):
    return project.write(path, f"---\nmode: prompt\ndescription: {description or project.dir / path}\n---\n{body}\n")


def test_five_sources_in_their_order(project):
    sources = ["flag", "listed", ".pi/theta", "node_modules/@scope/kit/theta", project.agent_dir / "theta"]
    for rank, folder in enumerate(sources):
        for name in "abcde"[: rank + 1]:
            put(project, f"{folder}/{name}.theta", f"rank {rank}")
    project.write("node_modules/@scope/kit/package.json", "{}")
    project.write(".pi/settings.json", '{"thetaPaths": ["../listed"]}')
    pi = project.rpc("--approve", "--theta", "flag")
    assert [pi.commands()[name] for name in "abcde"] == [f"rank {rank}" for rank in range(5)]
    eventually(lambda: sum("cross-source-shadow" in text for text in pi.notifications) == 10)


def put_globs_manifests_and_old_names(project):
    for path in ["x/one/a", "x/two/b", "x/two/draft-c", "x/two/draft-d", "x/two/e", "kit/flows/f", "kit/theta/g"]:
        put(project, f"{path}.theta")
    put(project, project.home / "mine" / "h.loom")
    put(project, project.agent_dir / "looms" / "i.loom", "old")
    put(project, project.agent_dir / "theta" / "i.theta", "new")
    project.write("kit/package.json", json.dumps({"pi": {"theta": ["flows/*.theta", "../x"]}}))
    (project.dir / "kit" / "prompts").mkdir()  # Pi takes a package with nothing for itself to be an extension
    x = project.dir / "x"
    patterns = [f"{x}/**/*.theta", "!draft-*", f"+{x}/two/draft-d.theta", f"-{x}/two/e.theta"]
    project.configure(
        thetaPaths=[*project.settings["thetaPaths"], *patterns],
        loomPaths=["~/mine"],
        packages=[*project.settings["packages"], str(project.dir / "kit")],
    )


def test_globs_manifests_and_old_names(shared):
    commands = shared.pi.commands()
    assert {name for name in commands if len(name.removeprefix("draft-")) == 1} == {"a", "b", "draft-d", "f", "h", "i"}
    assert commands["i"] == "new"
    assert "manifest-escapes-package" in "".join(shared.command("/thetas"))


def test_a_new_folder_under_a_glob_is_watched_and_a_built_in_command_comes_back(shared):
    pi = shared.pi
    usual = pi.commands()["thetas"]
    path = put(shared.project, "x/one/new/thetas.theta", "Mine")
    eventually(lambda: pi.commands()["thetas"] == "Mine")
    path.unlink()
    eventually(lambda: pi.commands().get("thetas") == usual)


def put_what_is_refused(project):
    for path in ["one/twin", "two/twin", "one/Bad Name", "one/taken", "one/theta-status", "one/fine", "one/loop"]:
        put(project, f"{path}.theta")
    put(project, "one/loud.THETA")
    put(project, "one/wrong.theta", body="@`${nobody}`")
    project.write("one/picky.theta", "---\nmode: prompt\nmodel: no/such\ntools: no_such_tool\n---\n1")
    project.write(project.agent_dir / "prompts" / "taken.md", "A template")
    os.symlink("loop-of-links.theta", project.dir / "one" / "loop-of-links.theta")


def test_what_is_refused_and_why(shared):
    paths = shared.project.settings["thetaPaths"]
    shared.configure(thetaPaths=[*paths, 3, "nowhere"], theta={"scanPackagesMaxFiles": 0})
    pi = shared.pi
    pi.prompt("/thetas")
    listing = pi.wait_for_notification("(from the command line)")
    for code in [
        *["cross-format-collision"] * 3, "invalid-slash-name", "non-canonical-extension", "missing-source",
        "settings-invalid-entry", "settings-value-out-of-range", "unknown-identifier", "model-unresolved",
        "unknown-tool", "load/unreadable]",
    ]:  # fmt: skip
        assert code in listing
        listing = listing.replace(code, "", 1)
    commands = pi.commands()
    assert ("twin" in commands, commands["taken"], commands["loop"].endswith("loop.theta")) == (
        False,
        "A template",
        True,
    )
    pi.prompt("/fine")
    pi.wait_for_notification("theta /fine finished")


def test_changes_take_effect_without_a_reload(shared):
    project, pi = shared.project, shared.pi
    library = project.write("lib/words.thetalib", 'fn word(): string { "old" }')
    assert "fresh" not in pi.commands()

    body = 'import { word } from "../../lib/words.thetalib"\nword()'
    fresh = put(project, ".pi/theta/fresh.theta", "first", body)
    eventually(lambda: pi.commands().get("fresh") == "first")
    put(project, ".pi/theta/.fresh.swp", "second", body).rename(fresh)
    eventually(lambda: pi.commands()["fresh"] == "second")

    library.write_text('fn word(): string { "new" }')
    pi.prompt("/fresh")
    assert pi.wait_for_notification("theta /fresh").endswith("\nnew")
    library.write_text("fn word(): string { (")
    pi.wait_for_notification("words.thetalib:1:")

    put(project, "more/extra.theta")
    project.write(".pi/settings.json", '{"thetaPaths": ["../more"]}')
    eventually(lambda: "extra" in pi.commands())
    project.write(".pi/settings.json", "{}")
    fresh.unlink()
    eventually(lambda: {"fresh", "extra"}.isdisjoint(pi.commands()))


def test_a_run_keeps_the_code_that_it_started_with(shared):
    def edit_the_callee(_):
        shared.project.flow("callee", '"new"', "subagent")
        shared.project.flow("written", '"written meanwhile"', "subagent")
        return "ok"

    shared.model.on("wait", edit_the_callee)
    shared.theta("callee", '"old"', "subagent")
    body = '@`wait`?\n[callee()?, invoke<string>("./written.theta")?]'
    assert shared.run(body, "subagent", tools="./callee.theta") == '["old","written meanwhile"]'


def put_packages(project):
    for name in ("linked", "bare", "given", "stored"):
        put(project, project.home / name / "theta" / f"{name}.theta", "found")
    for name in ("linked", "given", "stored"):
        project.write(project.home / name / "package.json", json.dumps({"name": name, "pi": {"extensions": []}}))
    (project.home / "bare" / "prompts").mkdir()
    for modules, name in ((project.agent_dir / "npm", "linked"), (project.dir, "stored")):
        (modules / "node_modules").mkdir(parents=True)
        (modules / "node_modules" / name).symlink_to(project.home / name)
    project.configure(packages=[*project.settings["packages"], "npm:linked", str(project.home / "bare")])


def test_packages_that_are_linked_have_no_manifest_or_come_with_a_flag(shared):
    pi = shared.pi
    found = [name for name, description in pi.commands().items() if description == "found"]
    assert sorted(found) == ["bare", "given", "linked", "stored"]
    for name in found:
        pi.prompt(f"/{name}")
        pi.wait_for_notification(f"theta /{name} finished")
