"""A tree runs the project's tests with no setup, and they test the tree's code."""

import json
import os
import subprocess
from venv import EnvBuilder

import anyio
import pytest

from worktrees.repository import Run, commit, git, put, run_plainly, start

FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING = {"shop": %r}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + ".py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


def editable_install(repo, venv, kind):
    commit(repo, **{".gitignore": ".venv/\n.env\n", "src/shop.py": "total = 2\n"})
    EnvBuilder(symlinks=True).create(venv)
    packages = next(venv.glob("lib/*/site-packages"))
    if kind == "finder":
        finder = FINDER % str(repo / "src/shop")
        put(packages, **{"__editable___shop_finder.py": finder, "shop.pth": "import __editable___shop_finder\n"})
    else:
        put(packages, **{"shop.pth": f"{repo}/src\n"})
    script = "import shop, sys\nassert shop.total == 2\nprint(sys.prefix)\n"
    put(venv, **{"bin/shop-test": f"#!/bin/sh\n'''exec' \"{venv}/bin/python\" \"$0\" \"$@\"\n' '''\n{script}"})
    (venv / "bin/shop-test").chmod(0o755)


@pytest.mark.parametrize(
    ("kind", "place", "setup"),
    [
        ("path", "inside", None),
        ("finder", "inside", None),
        ("path", "outside", None),
        ("finder", "outside", None),
        ("path", "inside", "cp -a"),
        ("finder", "inside", "ln -s"),
    ],
)
def test_an_active_venv_with_an_editable_install(repo, run, monkeypatch, kind, place, setup):
    venv = repo / ".venv" if place == "inside" else repo.parent / "venv"
    editable_install(repo, venv, kind)
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    tree = run.tree(setup=setup and [*setup.split(), str(venv), "."], **{"src/shop.py": "total = 3\n"})
    assert "AssertionError" in run.merge(tree, "shop-test").output
    put(tree, **{"src/shop.py": "total = 1 + 1\n"})
    merged = run.merge(tree, "shop-test")
    assert (merged.files, merged.output) == (["src/shop.py"], ".venv" if place == "inside" else str(venv))
    if place == "inside":  # without the variables too, as under `python -I` or tox
        asked = [tree / ".venv/bin/python", "-Ic", "import shop; print(shop.__file__)"]
        assert subprocess.check_output(asked, text=True) == f"{tree}/src/shop.py\n"


def test_a_shebang_works_in_a_tree_whose_path_has_a_space(tmp_path):
    repo = start(tmp_path / "plain")
    editable_install(repo, repo / ".venv", "path")
    put(repo, **{".venv/bin/shop-test": f"#!{repo}/.venv/bin/python -E\nimport shop\nprint(shop.__file__)\n"})
    tree = Run(repo, home=tmp_path / "my trees").tree()
    assert subprocess.check_output([tree / ".venv/bin/shop-test"], text=True) == f"{tree}/src/shop.py\n"


def test_a_workspace_is_copied_with_its_links_and_without_secrets(repo, run):
    commit(repo, **{".gitignore": "node_modules\n.env*\n", "packages/a/index.js": "old"})
    put(repo, **{"node_modules/b/index.js": "b", "packages/a/node_modules/c": "c", ".env": "secret", ".env.test": "t"})
    put(repo.parent, **{"sibling/index.js": "sibling"})
    links = {"a": "../packages/a", "absolute": repo / "packages/a", "sibling": "../../sibling"}
    for name, goal in links.items():
        (repo / "node_modules" / name).symlink_to(goal)
    put(repo, **{".worktreeinclude": ".env.test\n", "local/.env.test": "", "local/.env": "", "vendor/mine": ""})
    tree = run.tree(**{"packages/a/index.js": "new", "node_modules/b/index.js": "patched"})
    assert [(tree / "node_modules" / name / "index.js").read_text() for name in links] == ["new", "new", "sibling"]
    assert [(tree / name).exists() for name in ("packages/a/node_modules/c", ".env.test", ".env")] == [
        True,
        True,
        False,
    ]
    assert (os.listdir(tree / "local"), (tree / "vendor").exists()) == ([".env.test"], False)
    assert (repo / "node_modules/b/index.js").read_text() == "b"
    merged = run.merge(tree, "cat node_modules/a/index.js node_modules/b/index.js")
    assert (merged.files, merged.output) == (["packages/a/index.js"], "newb")
    linked = run.tree(setup=f'mkdir node_modules; ln -s "{repo}"/node_modules/* node_modules', **{"packages/a/x": "x"})
    assert [(linked / "node_modules" / name).read_text() for name in ("a/x", "b/index.js")] == ["x", "b"]


def test_a_copy_that_is_used_again_is_as_good_as_a_new_one(repo, run):
    commit(repo, **{".gitignore": "node_modules\n"})
    names = ("kept", "edited", "deleted", "linked/a", "updated", "removed")
    put(repo, **{f"node_modules/{name}": "old" for name in names})
    put(repo.parent, **{"outside/mine": ""})
    spoil = f"""cd node_modules; cp -p edited was; printf bad > edited; touch -r was edited; rm -r deleted linked
        ln -s {repo.parent}/outside linked; mkdir new; chmod 700 ."""
    first = run.tree(step="1/1", a="")
    subprocess.run(spoil, shell=True, cwd=first, check=True)
    assert run.merge(first, spoil).status == "merged"
    anyio.run(run.trees.end_lane, run_plainly, "1")
    put(repo, **{"node_modules/updated": "new", "node_modules/added/a": "new"})
    (repo / "node_modules/removed").unlink()
    programs = []
    run.runner = lambda process: programs.append(process.words[0]) or run_plainly(process)
    second, compare = run.tree(b=""), ["diff", "-r", "node_modules", f"{repo.parent}/./{repo.name}/node_modules"]
    assert subprocess.run(compare, cwd=second).returncode == 0
    assert (run.merge(second, compare).status, [name for name in programs if name.endswith("cp")]) == ("merged", [])
    assert (second / "node_modules").stat().st_mode == (repo / "node_modules").stat().st_mode
    assert (run.close(), os.listdir(repo.parent / "outside")) == ([], ["mine"])
    assert [path.name for path in run.trees.folder.iterdir() if path.is_dir()] == ["packs"]


def test_a_setup_brings_nothing_and_builds_the_commit_that_is_checked(repo, run):
    commit(repo, **{".gitignore": "node_modules/\nbuilt\n"})
    put(repo, **{"node_modules/a": ""})
    tree = run.tree(setup="cp f built", f="new\n")
    assert not (tree / "node_modules").exists()
    assert run.merge(tree, "cat built").output == "new"


def test_a_link_to_an_ignored_folder_is_never_committed(repo, run):
    commit(repo, **{".gitignore": "data/\ncache/\n"})
    put(repo, **{"data/a": ""})
    tree = run.tree(**{"cache/a": "", "docs/a": ""})
    for name, goal in {"data": repo / "data", "shortcut": "cache", "manual": "docs"}.items():
        (tree / name).symlink_to(goal)
    git(tree, "add", "--all")
    git(tree, "commit", "-m", "Everything")
    assert run.merge(tree).files == ["docs/a", "manual"]
    assert (run.close(), (repo / "data/a").exists()) == ([], True)


def test_a_tree_has_the_tags_and_settings_and_no_credentials(repo, run):
    git(repo, "tag", "-am", "One", "v1")
    git(repo, "remote", "add", "origin", "https://me:madeUpToken@example.invalid/a.git")
    git(repo, "config", "http.https://example.invalid/.extraheader", "madeUpToken")
    git(repo, "config", 'odd.a "b".name', 'c\\d "e"\nf')
    tree = run.tree()
    assert (git(tree, "describe"), git(tree, "config", 'odd.a "b".name')) == ("v1", 'c\\d "e"\nf')
    assert "madeUpToken" not in (tree / ".git/config").read_text()


def test_dependencies_that_the_work_declares_are_installed_for_its_check(repo, run, tmp_path, monkeypatch):
    project = '[project]\ndependencies = ["old"%s]\n'
    manifests = {"package.json": "{}", "pyproject.toml": project % "", "requirements-dev.txt": "old\n"}
    commit(repo, **manifests, **{".gitignore": "node_modules\n.venv\n"})
    put(repo, **{"node_modules/a": "", ".venv/pyvenv.cfg": ""})
    for name in ("npm", "uv"):
        put(tmp_path, **{f"bin/{name}": f'#!/bin/sh\necho {name} "$@" >> node_modules/a\n'})
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert run.merge(run.tree(**{"package.json": '{"name": "a"}'}), "cat node_modules/a").output == ""
    changed = {"package.json": '{"devDependencies": {"b": "1"}}', "pyproject.toml": project % ', "new>=1"'}
    tree = run.tree(**changed, **{"requirements-dev.txt": "old\n-e .\nother==2 # why\n"})
    npm, uv = run.merge(tree, "cat node_modules/a").output.splitlines()
    assert npm.startswith("npm install --no-save") and uv.endswith("--python .venv/bin/python -- new>=1 other==2")
    assert ("npm install" in (run.tree() / "node_modules/a").read_text(), (repo / "node_modules/a").read_text()) == (
        True,
        "",
    )


def test_built_files_come_along_until_their_sources_change_and_others_are_named(repo, run):
    commit(repo, **{".gitignore": "*.mo\n*.so\n*.dat\n", "shop/fast.c": ""})
    put(repo, **dict.fromkeys(["shop/fr.mo", "shop/fast.so", "shop/table.dat"], ""))
    assert run.merge(run.tree(a=""), "ls shop").output.split() == ["fast.c", "fast.so", "fr.mo"]
    assert run.merge(run.tree(**{"shop/fast.c": "new"}), "ls shop").output.split() == ["fast.c", "fr.mo"]
    assert run.warnings == ["trees lack the ignored `shop/table.dat`; list what your tests need in .worktreeinclude"]


def test_the_check_lacks_a_package_that_is_no_longer_declared_or_needed(repo, run, tmp_path, monkeypatch):
    names = ["Gone_A", "gone-b", "needed", "by-extra", "moved", "never-installed"]
    stays = '[project]\ndependencies = ["stays[fast]"%s]\n'
    commit(repo, **{".gitignore": ".venv\n", "pyproject.toml": stays % "".join(f', "{name}>=1"' for name in names)})
    needs = {
        "gone.a": ["gone-b"],
        "stays": ["needed (>1)", "by-extra; extra == 'fast'", "gone-b; extra == 'test'"],
        "shop": names,
        **{name: [] for name in [*names[1:5], "by-hand"]},
    }
    packages = repo / ".venv/lib/python3/site-packages"
    for name, wanted in needs.items():
        text = f"Name: {name}\n" + "".join(f"Requires-Dist: {each}\n" for each in wanted)
        put(packages, **{f"{name}-1.dist-info/METADATA": text})
    put(packages, **{"shop-1.dist-info/direct_url.json": f'{{"url": "{repo.as_uri()}"}}'})
    put(repo, **{".venv/pyvenv.cfg": ""})
    put(tmp_path, **{"bin/uv": '#!/bin/sh\necho "$@" >> .venv/log\n'})
    (tmp_path / "bin/uv").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    tree = run.tree(**{"pyproject.toml": stays % "" + '[tool.uv]\ndev-dependencies = ["moved"]\n'})
    assert run.merge(tree, "cat .venv/log; false").output.splitlines() == [
        "trees lack `gone-a` and `gone-b`, which the project no longer declares.",
        "",
        "pip uninstall --quiet --python .venv/bin/python -- gone-a gone-b",
    ]


def test_work_cannot_put_a_lock_file_out_of_step(repo, run, monkeypatch):
    def lock(folder):
        subprocess.run(["npm", "install", "--package-lock-only"], cwd=folder, check=True, capture_output=True)

    monkeypatch.setenv("npm_config_offline", "true")
    put(repo, **{"web/package.json": '{"workspaces": ["a"]}', "web/a/package.json": "{}", "web/b/package.json": "{}"})
    lock(repo / "web")
    commit(repo)
    tree = run.tree(**{"web/a/package.json": '{"dependencies": {"b": "file:../b"}}'})
    advice = "puts `web/package-lock.json` out of step with `package.json`. Run `npm install`"
    assert advice in run.merge(tree, "true").output
    lock(tree / "web")
    assert run.merge(tree, "true").status == "merged"
    commit(repo, **{"web/package-lock.json": "{}"})
    assert run.merge(run.tree(**{"web/a/package.json": "{}"}), "true").status == "merged"


def test_work_may_replace_the_test_runner_if_the_old_one_still_passes(repo, run, monkeypatch):
    def package(test, **tools):
        return json.dumps({"scripts": {"test": test}, "devDependencies": tools})

    monkeypatch.setenv("npm_config_offline", "true")
    runner = {"old/package.json": '{"name": "old", "bin": "run"}', "old/run": "#!/bin/sh\ngrep start f\n"}
    put(repo, **runner, **{"package.json": package("old", old="file:old"), ".gitignore": "node_modules\n"})
    subprocess.run(["npm", "install", "--no-package-lock"], cwd=repo, check=True, capture_output=True)
    commit(repo)
    tree = run.tree(f="broken\n", **{"package.json": package("test -s f")})
    assert "changes `package.json`" in run.merge(tree, "npm test").output
    put(tree, f="start again\n")
    assert run.merge(tree, "npm test").status == "merged"
