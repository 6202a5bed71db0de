"""Kinds of repository, with real git and neither Pi nor Temporal."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from harness.cluster import git
from theta_bridge.workers import checkouts
from theta_bridge.workers.checkouts import Checkouts
from theta_bridge.workers.folders import CallerFolders
from theta_bridge.workers.protocol import Report
from theta_bridge.worktrees.lifecycle import Trees
from theta_bridge.worktrees.local import run_locally
from theta_interp.effects.trees import Worktree
from theta_interp.host import UndeliveredError

pytestmark = pytest.mark.anyio
TOKEN = "ghp_" + "a1B2c3" * 6
COMMIT = "git add -A; git commit -qm more"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def machine(**env):
    """Runs git with these variables."""
    return lambda process: run_locally(replace(process, env={**env, **process.env}))


class Trip:
    def __init__(self, scratch):
        self.scratch, self.repo, self.remote = scratch, scratch / "my répo", scratch / "remote.git"
        self.warnings, self.worker = [], machine()
        self.caller = CallerFolders(machine(), "origin", "run", scratch / "trees", self.warnings.append)

    def start(self, *flags, **files):
        git(self.scratch, "init", "--bare", "-b", "main", *flags, self.remote)
        git(self.scratch, "init", "-b", "main", *flags, self.repo)
        git(self.repo, "remote", "add", "origin", self.remote)
        self.commit({"a.txt": "one\n"} | files)

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(text)

    def commit(self, files):
        self.write(files)
        git(self.repo, "add", "--all")
        git(self.repo, "commit", "-m", "Work")

    async def call(self, script, folder=None, written=()):
        """Runs a script on a worker's copy, brings its changes back, and gives what it has printed."""
        caller = self.caller
        home = self.scratch / f"worker-{len(list(self.scratch.glob('worker-*')))}"
        (home / "work").mkdir(parents=True)
        checkout = await Checkouts(self.worker, home).check_out(
            await caller.send(folder or self.repo, "1"), home / "work"
        )
        said = subprocess.check_output(["sh", "-ec", script], cwd=home / "work", text=True)
        self.report = Report(worker="ada", attempt=1)
        await checkout.send_back(self.report, written)
        if self.report.refs():
            await caller.bring_back(folder or self.repo, "1", self.report, None)
        await caller.clear(self.repo / ".git", ())
        assert "refs/theta" not in git(self.remote, "for-each-ref")
        return said

    def status(self):
        return sorted(git(self.repo, "status", "--porcelain", "-uall").splitlines())

    def remote_holds(self, text):
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        return text.encode() in subprocess.check_output(command, cwd=self.remote)


@pytest.fixture
def trip(tmp_path, monkeypatch):
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = Theta\nemail = theta@example.com\n[protocol]\nallow = always\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Trip(tmp_path)


async def test_a_new_file_with_a_credential_stays_behind_and_is_named(trip):
    sample = "xoxb-1234-5678-abcdef"
    trip.start(**{"fixture.txt": f"{sample}\n"})
    git(trip.repo, "push", "origin", "main")
    trip.write({".env.local": "DB_PASSWORD=marmalade\n", "fixture.txt": f"{sample}\nmore\n", ".env.example": "A=\n"})
    trip.write({"keys.json": f'{{"github": "{TOKEN}"}}'})

    assert await trip.call("git status --porcelain; echo two >> a.txt") == " M fixture.txt\n?? .env.example\n"
    (warning,) = trip.warnings
    assert "`.env.local`" in warning and not trip.remote_holds("marmalade")
    assert "`keys.json`" in warning and not trip.remote_holds(TOKEN)
    assert [(trip.repo / name).read_text() for name in ("a.txt", ".env.local")] == [
        "one\ntwo\n",
        "DB_PASSWORD=marmalade\n",
    ]


@pytest.mark.parametrize("is_committed", [False, True])
async def test_a_call_is_not_sent_without_a_file_that_has_gained_a_credential(trip, monkeypatch, is_committed):
    monkeypatch.setenv("DEPLOY_TOKEN", "tangerine-77")
    trip.start(**{"settings.py": "key = None\n", ".env": "PORT=1\n", "é notes": "\n", "out.log": "\n"})
    git(trip.repo, "push", "origin", "main")
    files = {".env": "DB_PASSWORD=marmalade\n", "é notes": "log in with marmalade\n", "out.log": "tangerine-77"}
    files["settings.py"] = f"key = '{TOKEN}'\n"
    (trip.commit if is_committed else trip.write)(files)

    with pytest.raises(UndeliveredError, match=r"DEPLOY_TOKEN.*move the credential to the environment") as refusal:
        await trip.call("true")
    assert all(f"`{name}`" in str(refusal.value) for name in files)
    assert not any(map(trip.remote_holds, ["marmalade", "tangerine-77", TOKEN]))
    assert all((trip.repo / name).read_text() == text for name, text in files.items())


async def test_a_workers_own_credential_does_not_come_back(trip, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "tangerine-77")
    trip.start()
    await trip.call(f"echo $DEPLOY_TOKEN > log; echo {TOKEN} > made-up")
    assert trip.status() == ["?? made-up"] and not trip.remote_holds("tangerine-77")
    assert "`log` (`DEPLOY_TOKEN`)" in trip.report.loss
    assert await trip.call("cat made-up") == f"{TOKEN}\n", "the remote has had it already"

    (trip.repo / "made-up").unlink()
    trip.commit({".gitignore": "*.log\n.env\n"})
    aside = f"git switch -qc side; echo $DEPLOY_TOKEN > key; touch fine; {COMMIT}; git switch -q -"
    await trip.call(f"{aside}; echo $DEPLOY_TOKEN > a.log; echo A=plum-jam > .env", written=[".env"])
    assert not any(map(trip.remote_holds, ["tangerine-77", "plum-jam"]))
    assert all(name in trip.report.loss for name in ("`side`", "`a.log`", "`.env`"))
    assert git(trip.repo, "diff", "--name-only", "main", "theta-run/1-side") == "fine\n"


async def test_a_credential_in_a_commit_that_was_never_pushed(trip):
    trip.start()
    git(trip.repo, "push", "origin", "main")
    trip.commit({"key.txt": TOKEN, "b.txt": "b\n"})
    trip.commit({"key.txt": "taken out\n"})
    said = await trip.call("git log --format=%s; git status --porcelain; cat b.txt key.txt; touch c.txt")
    assert said == "Commits that no remote has\nWork\nb\ntaken out\n"
    assert not trip.remote_holds(TOKEN)
    assert trip.status() == ["?? c.txt"] and "hold a credential" in trip.warnings[0]


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
async def test_changes_outside_a_sparse_cone_arrive(trip, index):
    trip.start(**{"in/a": "a\n", "out/changed": "b\n", "out/gone": "c\n", "out/same": "d\n"})
    git(trip.repo, "sparse-checkout", "set", index, "in")
    await trip.call("echo more >> out/changed; rm out/gone; echo e > out/new")
    assert trip.status() == [" D out/gone", " M out/changed", "?? out/new"]
    assert not (trip.repo / "out/same").exists()
    assert await trip.call("ls out; cat out/changed") == "changed\nnew\nsame\nb\nmore\n"


async def test_sha_256_and_a_url_for_pushing(trip):
    trip.start("--object-format=sha256")
    git(trip.scratch, "init", "--bare", "--object-format=sha256", "mirror.git")
    git(trip.repo, "remote", "set-url", "origin", trip.scratch / "mirror.git")
    git(trip.repo, "remote", "set-url", "--push", "origin", "../remote.git")
    assert await trip.call("git rev-parse HEAD; touch b.txt") == git(trip.repo, "rev-parse", "HEAD")
    assert (trip.status(), trip.warnings) == (["?? b.txt"], [])


@pytest.mark.parametrize("remote", ["whole", "shallow", "empty"])
async def test_a_shallow_clone(trip, remote):
    trip.start()
    trip.commit({"b.txt": "b\n"})
    git(trip.scratch, "clone", "--depth=1", trip.repo.as_uri(), "shallow")
    if remote != "empty":
        shutil.rmtree(trip.remote)
        git(trip.scratch, "clone", "--bare", *["--depth=1"] * (remote == "shallow"), trip.repo.as_uri(), trip.remote)
    trip.repo = trip.scratch / "shallow"
    git(trip.repo, "remote", "set-url", "origin", trip.remote)
    said = await trip.call("git log --oneline | wc -l; git status --porcelain; echo two >> a.txt")
    assert (int(said), trip.status()) == (2 if remote == "whole" else 1, [" M a.txt"])
    assert len(trip.warnings) == (remote == "empty")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
async def test_files_in_lfs(trip):
    git(trip.scratch, "lfs", "install", "--skip-repo")
    trip.start(**{".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "large\n"})
    trip.write({"new.bin": "larger\n", "key.bin": TOKEN})
    trip.worker = machine(GIT_CONFIG_GLOBAL=os.devnull)
    assert await trip.call("cat *.bin; echo still >> old.bin") == "larger\nlarge\n"
    assert (trip.repo / "old.bin").read_text() == "large\nstill\n"
    assert not trip.remote_holds("large\n") and "`key.bin`" in trip.warnings[0]

    await trip.call("git switch -qc side; echo aside > side.bin; git add side.bin; git commit -qm a; git switch -qd -")
    assert git(trip.repo, "cat-file", "--filters", "theta-run/1-side:side.bin") == "aside\n"

    trees = Trees(trip.scratch / "trees" / "run", trip.warnings.append)
    tree = Path((await trees.create(run_locally, trip.repo, Worktree(), "1")).path)
    (tree / "own.bin").write_text("of the tree\n")
    assert await trip.call("cat own.bin; echo back > old.bin", tree) == "of the tree\n"
    assert (tree / "old.bin").read_text() == "back\n"

    (trip.scratch / "bin").mkdir()
    (trip.scratch / "bin/git").symlink_to(shutil.which("git"))
    trip.worker = machine(GIT_CONFIG_GLOBAL=os.devnull, PATH=str(trip.scratch / "bin"))
    with pytest.raises(UndeliveredError, match="install git-lfs on the worker"):
        await trip.call("true")


async def test_commits_on_other_branches_and_stashes_become_branches(trip):
    trip.start()
    await trip.call(f"git checkout -qb done; touch one; {COMMIT}; git checkout -qb more; touch two; {COMMIT}")
    assert (trip.warnings, trip.status()) == ([], ["?? one", "?? two"])
    trip.commit({})
    packed, loose = (f"git switch -qc my/{name}; touch {name}; {COMMIT}; git switch -q -" for name in ("old", "new"))
    await trip.call(f"{packed}; git gc -q; {loose}; echo two > a.txt; git stash -q")
    for name, file in {"my/old": "old", "my/new": "new", "stash-0": "a.txt"}.items():
        assert f"what a remote call has committed on `{name}` is on the branch theta-run/1-{name}" in trip.warnings
        assert git(trip.repo, "diff", "--name-only", "main", f"theta-run/1-{name}") == f"{file}\n"
    assert trip.status() == []


async def test_ignored_files_come_back_and_replace_only_a_build(trip):
    trip.start(**{".gitignore": "/[b-z]*\n.env\n"})
    trip.write({"data/real.csv": "real", "same": "same\n", "dist/app.js": "old", "folder/own": "own"})
    (trip.repo / "link").symlink_to("data")
    left_there = ["node_modules/a", "my-venv/pyvenv.cfg", "new/__pycache__/a.pyc", ".env"]
    names = ["data/real.csv", "same", "dist/app.js", "folder", "link/a", "new/é b", *left_there]
    await trip.call("; ".join(f'mkdir -p "$(dirname "{name}")"; echo same > "{name}"' for name in names))

    texts = [(trip.repo / name).read_text() for name in ("new/é b", "dist/app.js", "data/real.csv", "folder/own")]
    assert texts == ["same\n", "same\n", "real", "own"]
    assert (trip.repo / "link").is_symlink() and not any(
        (trip.repo / name).exists() for name in [*left_there, "data/a"]
    )
    (warning,) = trip.warnings
    assert "`data/real.csv`, `folder` and `link/a`" in warning and "the branch theta-run/1.ignored" in warning
    assert (git(trip.repo, "show", "theta-run/1.ignored:data/real.csv"), trip.report.loss) == ("same\n", "")


async def test_too_many_ignored_files_are_a_loss_that_is_named(trip, monkeypatch):
    monkeypatch.setattr(checkouts, "MOST_MEGABYTES", 1)
    trip.start(**{".gitignore": "models/\n"})
    await trip.call(
        "mkdir models; printf %01100000d 0 > models/large; touch models/named b.txt", written=["models/named"]
    )
    assert "the ignored files that it left in `models` pass" in trip.report.loss
    assert (trip.status(), os.listdir(trip.repo / "models")) == (["?? b.txt"], ["named"])


async def test_work_in_a_submodule_is_not_lost_in_silence(trip):
    trip.start()
    git(trip.repo, "push", "origin", "main")
    git(trip.repo, "submodule", "add", trip.remote, "lib")
    await trip.call("echo two >> a.txt; git config core.fsmonitor 'touch ../ran #'")
    assert "`lib` empty" in trip.warnings[0] and not trip.report.loss
    assert not list(trip.scratch.glob("worker-*/ran")), "what a call has put in git's config must not run"
    await trip.call("touch lib/new")
    assert "`lib` cannot come back" in trip.report.loss
