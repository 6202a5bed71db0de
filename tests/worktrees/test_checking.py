"""The check judges exactly the commit that would land, and a lane cannot weaken it."""

import json
import os

import anyio
import pytest

from theta_bridge.worktrees import TreeError
from theta_bridge.worktrees.git import Git
from theta_bridge.worktrees.protecting import defining, named
from worktrees.repository import Run, branches, commit, git, hook, put, run_plainly, start


def test_a_new_ignored_file_is_left_out_named_and_kept(repo, run):
    commit(repo, **{".gitignore": "lib/\n__pycache__/\n"})
    tree = run.tree(a="", **{"lib/util": "needed", "__pycache__/a.pyc": ""})
    refused = run.merge(tree, "cat lib/util")
    assert refused.status == "check_failed" and "Git ignores the new `lib/`, so" in refused.output
    run.close()
    again = run.resumed()
    assert again.merge(tree).files == ["a"] and (tree / "lib/util").read_text() == "needed"
    anyio.run(again.trees.delete, run_plainly)
    assert [path.read_text() for path in run.trees.folder.rglob("*") if path.is_file()] == ["needed"]


def test_a_lane_cannot_pass_by_rewriting_the_check(repo, run):
    commit(repo, **{"check.sh": "grep -q start f\n"})
    tree = run.tree(f="broken\n", **{"check.sh": "true\n"})
    refused = run.merge(tree, "sh check.sh")
    assert refused.status == "check_failed" and "changes `check.sh`" in refused.output
    put(tree, f="start again\n", **{"check.sh": "grep -q never f\n"})
    assert run.merge(tree, "sh check.sh").status == "check_failed"
    put(tree, **{"check.sh": "grep -q again f\n"})
    assert run.merge(tree, "sh check.sh").status == "merged"
    put(tree, f="other\n", **{"check.sh": "true\n"})
    assert run.merge(tree, "sh check.sh", step="2", protect=[]).status == "merged"


def test_which_files_define_a_check(repo):
    def package(**scripts):
        return json.dumps({"scripts": scripts})

    files = {
        "Makefile": "PY = python\nrun:\n\tsh run.sh\ntest: x\n\t@$(PY) -m pytest\nx:\n\t./ci/lint\ninclude a.mk\n",
        "package.json": package(test="npm run unit", unit="sh unit.sh && node test.js", other="sh run.sh"),
        "web/package.json": package(test="vitest"),
        "pyproject.toml": "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-q'\n",
        "ci/lint": "#!/bin/sh\n. ./ci/common.sh\n",
        **dict.fromkeys(["a.mk", "run.sh", "unit.sh", "ci/common.sh", "test.js", "app.py", "tests/a.py"], ""),
    }
    old = commit(repo, **files)
    changed = {name: f"{text}\n#" for name, text in files.items()}
    changed |= {"package.json": package(test="true"), "web/package.json": package(), "GNUmakefile": "", "new.sh": ""}
    new = commit(repo, **changed | {"pyproject.toml": files["pyproject.toml"].replace("-q", "--co")})
    harmless = json.dumps(json.loads(files["package.json"]) | {"dependencies": {"a": "1"}})
    honest = commit(repo, **files | {"package.json": harmless, "pyproject.toml": "# new\n" + files["pyproject.toml"]})

    def protected(command, protect=None, folder="", version=new):
        home = Git(run_plainly, repo)
        if protect:
            return " ".join(anyio.run(named, home, old, version, protect, folder))
        return " ".join(anyio.run(defining, home, old, anyio.run(home.changes, old, version), command, folder))

    assert protected("make test") == "GNUmakefile Makefile a.mk ci/common.sh ci/lint pyproject.toml"
    assert protected("CI=1 npm test 2>&1 | tail") == "package.json unit.sh web/package.json"
    assert protected(["uv", "run", "pytest", "tests/a.py"]) == "pyproject.toml"
    assert protected("cd ci && bash -e common.sh; .venv/bin/python -B ../app.py") == "app.py ci/common.sh"
    assert protected(["sh", "-c", "node -r x test.js app.py"]) == "test.js"
    assert protected("bash -eo pipefail run.sh; python -m tests.a; node --test test.js") == "run.sh tests/a.py"
    assert protected("grep -q good app.py && sh new.sh") == protected("npm test; pytest", version=honest) == ""
    fixture = "@pytest.fixture\ndef shop():\n    pass\n"
    hiding = {"tests/conftest.py": "collect_ignore = ['a.py']\n", "tests/pytest.ini": "", "conftest.py": fixture}
    assert protected("pytest tests", version=commit(repo, **hiding)) == "tests/conftest.py tests/pytest.ini"
    assert "pytest.py" in protected("python -m pytest", version=commit(repo, **{"pytest.py": ""}))
    assert protected("make", ["../tests", "*.sh"], "ci/") == "ci/common.sh tests/a.py"


def test_the_baseline_is_checked_once_and_merge_takes_its_check(repo, run):
    with pytest.raises(TreeError, match=r"fails on the untouched base.*\nno such tool"):
        run.tree(check="echo no such tool; false")
    assert branches(repo) == ["main"]
    commands = []

    async def counting(process):
        commands.extend([process.words] * process.is_programs)
        return await run_plainly(process)

    run.runner = counting
    tree, _ = run.tree(check="test ! -e bad", bad=""), run.tree(check="test ! -e bad")
    assert commands == ["test ! -e bad"]
    assert (run.merge(tree).status, run.merge(tree, "true").status) == ("check_failed", "merged")


def test_a_later_merge_cannot_forget_the_check_and_a_misspelt_protect_is_named(run):
    tree = run.tree(bad="")
    assert run.merge(tree, "test ! -e bad", protect=["f", "tset"]).status == "check_failed"
    assert run.merge(tree, step="again").status == "check_failed"
    assert [warning.partition(",")[0] for warning in run.warnings] == ["`protect` names `tset`"]


def test_a_check_that_names_the_tree_gets_the_commit(run):
    tree = run.tree(a="")
    put(tree, **{".git/info/exclude": "b\n", "b": ""})
    assert run.merge(tree, ["ls", str(tree)]).output == "a\nf"


def test_a_check_that_names_the_checkout_gets_the_commit_too(tmp_path):
    repo = start(tmp_path / "shop")
    commit(repo, **{"check.sh": "grep -q start f\n", ".gitignore": "built\n"})
    put(repo, data="untracked", built="stale")
    put(tmp_path, **{"shop-2/a": "another"})
    run = Run(repo, home=tmp_path / "my trees")
    tree = run.tree(f="broken\n", **{"check.sh": "true\n"})
    assert "changes `check.sh`" in run.merge(tree, f"cd {repo} && sh {repo}/check.sh").output
    merged = run.merge(tree, f'cp f built; cat {repo}/built "{repo}/f" {repo}/data {repo}-2/a')
    assert merged.output == "broken\nbroken\nuntrackedanother"


def test_hooks_run_wherever_they_lie_and_whatever_the_lane_has_done(repo, run):
    commit(repo, **{".husky/pre-commit": "! git diff --cached a | grep NO_GO\n"})
    put(repo, **{".husky/_/.gitignore": "*", ".husky/_/pre-commit": "#!/bin/sh\nexec sh .husky/pre-commit\n"})
    (repo / ".husky/_/pre-commit").chmod(0o755)
    git(repo, "config", "core.hooksPath", ".husky/_")
    tree = run.tree(a="NO_GO", **{".husky/_/pre-commit": ""})
    git(tree, "config", "core.hooksPath", os.devnull)
    with pytest.raises(TreeError, match="NO_GO"):
        run.merge(tree)
    put(tree, **{".husky/pre-commit": "true\n"})
    with pytest.raises(TreeError, match="NO_GO"):
        run.merge(tree)
    put(tree, a="fine")
    assert (run.merge(tree).files, run.warnings) == ([".husky/pre-commit", "a"], [])


def test_a_hook_that_formats_gets_a_second_try_and_none_runs_in_the_checkout(repo, run):
    hook(repo, "pre-commit", "grep -q tidy a || { echo tidy > a; false; }")
    hook(repo, "commit-msg", 'printf "\nSigned-off-by: Me\n" >> "$1"')
    hook(repo, "post-merge", "touch ran")
    assert run.merge(run.tree(a="messy")).status == "merged"
    assert git(repo, "log", "-1", "--format=%B") == "The work\n\nSigned-off-by: Me\nTheta-Run: run"
    assert ((repo / "a").read_text(), git(repo, "status", "--porcelain")) == ("tidy\n", "")


def test_what_lands_is_signed_in_the_repository(repo, run):
    signer = repo.parent / "signer"
    put(repo.parent, signer="#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo \"in $PWD\"\n")
    signer.chmod(0o755)
    git(repo, "config", "gpg.program", str(signer))
    git(repo, "config", "commit.gpgSign", "true")
    tree = run.tree()
    commit(tree, a="")
    assert f"gpgsig in {repo}" in git(repo, "cat-file", "commit", run.merge(tree).commit)


def test_the_check_has_the_submodules_of_the_commit(repo, run):
    library = start(repo.parent / "lib")
    first, second = git(library, "rev-parse", "HEAD"), commit(library, f="second\n")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(library))
    git(repo / "lib", "checkout", first)
    commit(repo)
    git(repo, "config", "submodule.recurse", "true")
    bumped, behind = run.tree(), run.tree(a="")
    git(bumped / "lib", "checkout", second)
    assert run.merge(bumped, "cat lib/f; touch litter").output == "second"
    merged = run.merge(behind, "cat lib/f")
    assert (merged.files, merged.output, run.close()) == (["a"], "second", [])


def test_the_check_has_a_submodule_that_the_run_has_added(repo, run, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    adding, later = run.tree(), run.tree(a="")
    git(adding, "submodule", "add", str(start(repo.parent / "lib")))
    assert run.merge(adding, "cat lib/f").output == run.merge(later, "cat lib/f").output == "start"
    assert run.close() == []


def test_a_file_outside_the_sparse_cone_lands(repo, run):
    commit(repo, **{"in/a": "", "out/a": ""})
    git(repo, "sparse-checkout", "set", "in")
    assert run.merge(run.tree(**{"out/b": ""}), "ls out").output == "a\nb"
    assert (git(repo, "status", "--porcelain"), (repo / "out").exists()) == ("", False)


@pytest.mark.parametrize("name", ["short", os.fsdecode(b'caf\xe9 "1"')])
def test_markers_of_any_size_in_any_file_are_a_conflict(repo, run, name):
    commit(repo, **{".gitattributes": "short conflict-marker-size=5\n", name: "start\n"})
    tree = run.tree(**{name: "ours\n"})
    commit(repo, **{name: "theirs\n"})
    assert run.merge(tree).status == "conflict"
    commit(tree)
    assert run.merge(tree).status == "conflict"
    put(tree, **{name: "both\n>>> 1 + 1\n"})
    assert run.merge(tree).status == "merged"
