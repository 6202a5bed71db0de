"""Roles, `images`, `system`, `context` and `usage()`: in Pi, journals, recordings and the checker."""

import json
import re
from base64 import b64decode

import pytest

from check.support import HEAD, codes
from harness.model import Reply, answer
from harness.project import Project
from harness.shared import SharedPi

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("options")) as project:
        surround(project)
        project.write(".pi/settings.json", json.dumps({"theta": {"models": {"smart": "second"}}}))
        yield SharedPi(project, "--approve")


def surround(project):
    """The role `eyes` is a model that sees. The project and its folder `inner` have context files."""
    path = project.agent_dir / "models.json"
    models = json.loads(path.read_text())
    models["providers"]["scripted"]["models"][1]["input"] = ["text", "image"]
    path.write_text(json.dumps(models))
    project.configure(theta={"models": {"eyes": "scripted/second"}})
    project.write("AGENTS.md", "OUTER RULE")
    project.write("inner/AGENTS.md", "INNER RULE")
    project.write(project.agent_dir / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: TIDY SKILL\n---\nTidy.")
    for name in ("a shot.png", "inner/own.png"):
        (project.dir / name).write_bytes(b64decode(PIXEL))


def images_in(request):
    parts = [part for each in request.body["messages"] if isinstance(each["content"], list) for part in each["content"]]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def asked(project):
    return {request.prompt.split()[0]: request for request in project.model.requests}


def test_a_role_stands_wherever_a_model_does(shared):
    body = """
        subagent fn own(): string with { model: "smart" } { @`own` }
        subagent fn plain(): string { @`call` }
        @`header`?
        @`unset` with { model: "fast" }?
        own()?
        plain() with { model: "fast" }?
        let role = ["cheap"][0]
        match @`unknown` with { model: role } { Ok(text) => text, Err(e) => e.message }
    """
    said = shared.run(body, "subagent", "n=7", model="eyes", bind_model="smart", params="{n: integer}")
    assert "`cheap` does not name exactly one available model" in said
    models = {word: request.body["model"] for word, request in asked(shared).items()}
    assert models == {"header": "second", "unset": "first", "own": "second", "call": "first"}

    shared.model.requests.clear()
    shared.command("/main about seven")
    assert shared.model.requests[0].body["model"] == "second"

    shared.model.requests.clear()
    shared.theta("main", "@`never`?", model="cheap")
    assert "model-unresolved" in shared.command("/main")[-1] and not shared.model.requests


@pytest.mark.parametrize("mode", ["prompt", "subagent"])
def test_images(shared, mode):
    body = """
        subagent fn look(): string { @`inner` with { images: ["own.png"] } }
        let n: integer = @`typed` with { images: ["a shot.png"] }?
        look() with { cwd: "inner" }?
        [
          @`missing` with { images: ["a shot.png", "none.png"] },
          @`text` with { images: ["AGENTS.md"] },
          @`blind` with { images: ["a shot.png"], model: "scripted/first" },
        ].errs().map(e => e.message).join("\\n")
    """
    shared.model.on("typed", answer("many"), answer(1))
    missing, text, blind = shared.run(body, mode, model="eyes").splitlines()
    assert missing.startswith("the image none.png cannot be used")
    assert text.startswith("the image AGENTS.md cannot be used: it is not a PNG")
    assert blind.startswith("the model scripted/first cannot see images")
    # The repair has the image in its history, and does not get it again.
    assert list(map(images_in, shared.model.requests)) == [[f"data:image/png;base64,{PIXEL}"]] * 3


def test_system_and_context(shared):
    shared.theta("worker", "@`${word}`?", "subagent", system="Its own.", params="{word: string}")
    shared.theta("informed", "subagent fn heir(): string { @`heir` }\n@`header`?\nheir()?", "subagent", context="true")
    body = """
        subagent fn bare(word: string): string with { system: "Declared." } { @`${word}` }
        subagent fn aware(word: string): string with { context: true, system: "Declared." } { @`${word}` }
        bare("declared")?
        bare("given") with { system: "Given $" + "{word}." }?
        worker("theta") with { system: `Number ${1 + 1}.` }?
        invoke("./worker.theta", "invoked") with { system: "Invoked." }?
        aware("here")?
        aware("there") with { cwd: "inner", system: "Given." }?
        informed()?
    """
    shared.run(body, tools="[read, ./worker.theta, ./informed.theta]")
    systems = {word: request.system for word, request in asked(shared).items()}
    exact = [systems[word] for word in ("declared", "given", "theta", "invoked")]
    assert exact == ["Declared.", "Given ${word}.", "Number 2.", "Invoked."]
    marks = ["coding assistant", "OUTER RULE", "INNER RULE", "TIDY SKILL", "Declared.", "Given."]
    found = {word: [mark for mark in marks if mark in systems[word]] for word in ("here", "there", "header", "heir")}
    assert found == {
        "here": ["coding assistant", "OUTER RULE", "TIDY SKILL", "Declared."],
        "there": ["coding assistant", "OUTER RULE", "INNER RULE", "TIDY SKILL", "Given."],
        "header": ["coding assistant", "OUTER RULE"],  # a skill is of no use without `read`
        "heir": ["coding assistant", "OUTER RULE"],
    }

    shared.model.requests.clear()
    shared.project.print("/informed", "--no-context-files")
    assert "OUTER RULE" not in asked(shared)["header"].system


ALL = """
    subagent fn look(): integer with { context: true, model: "eyes" } {
      @`first` with { images: ["a shot.png"] }?
      let so_far = usage().requests
      @`second` with { images: ["inner/own.png"] }?
      so_far
    }
    @`opening`?
    let before = usage()
    let within = look() with { system: "Look." }?
    { before, within, after: usage().tokens }
"""


def test_a_resumed_run_has_them_all(shared):
    shared.theta("main", ALL, "subagent")
    shared.model.on("second", Reply("down", status=503), "ok")
    resume = re.search(r"/theta-resume \w+", shared.command("/main")[-1])[0]
    (shot := shared.project.dir / "a shot.png").unlink()  # the journal has it
    value = shared.command(resume)[-1].partition("\n")[2]
    shot.write_bytes(b64decode(PIXEL))
    assert json.loads(value) == {"before": {"requests": 1, "tokens": 20, "cost": 0.02}, "within": 2, "after": 60}
    assert [request.prompt for request in shared.model.requests] == ["opening", "first", "second", "second"]
    broken, again = shared.model.requests[-2:]
    assert (again.body["model"], again.system, len(images_in(again))) == ("second", broken.system, 2)
    assert ("OUTER RULE" in again.system, "Look." in again.system) == (True, True)


def test_a_recording_holds_the_theta_to_them_all(project, theta):
    surround(project)
    path = theta("main", ALL, "subagent")
    assert project.cli("test", "-u", "flows/main.theta").returncode == 0
    recording = (project.dir / "flows/main.test.yaml").read_text()
    assert ("model: eyes" in recording, PIXEL in recording, "OUTER RULE" in recording) == (True, False, False)

    changes = [("", ""), ("eyes", "fast"), ("a shot", "other"), ("Look.", "See."), ("context: true", "context: false")]
    for number, (old, new) in enumerate(changes):
        project.write(f"copies/v{number}.theta", path.read_text().replace(old, new))
        project.write(f"copies/v{number}.test.yaml", recording)
    assert re.findall(r"(?m)^(ok|FAIL) ", project.cli("test", "copies").stdout) == ["ok"] + ["FAIL"] * 4
    assert len(project.model.requests) == 3


@pytest.mark.parametrize(
    "wrong",
    [
        '@`a` with { images: "a.png" }?',
        '@`a` with { system: "b" }?',
        'f() with { images: ["a.png"] }?',
        "f() with { system: 1 }?",
        "usage().dollars",
        "let n: string = usage().cost",
        'subagent fn g(): string with { context: "yes" } { @`a` }',
    ],
)
def test_the_checker(wrong):
    sound = f"{HEAD}subagent fn f(): string {{ @`a` }}\n"
    assert (codes(sound), len(codes(sound + wrong))) == ([], 1)
