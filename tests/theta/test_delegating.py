"""Runs that the model starts: `theta_run`, `/theta-do` and `/theta-save`."""

import json
import os
import re
import stat

import psutil

from harness.model import call, slowly
from harness.waiting import eventually
from theta_bridge.messages import ResumeRequest
from theta_interp.journal.store import Store


def program(body, **settings):
    head = "".join(f"{key}: {value}\n" for key, value in {"mode": "subagent", **settings}.items())
    return f"---\n{head}---\n{body}\n"


def run(body, **settings):
    return call("theta_run", source=program(body, **settings))


def results(project, *steps, flags=()):
    """What the model gets for each of these calls, under `pi -p`."""
    project.model.on("^go$", *steps, "that is all")
    done = project.print("go", *flags)
    assert (done.returncode, done.stdout) == (0, "that is all\n"), done.stderr
    return project.model.requests[-1].tool_results


def drafts(project):
    return sorted(project.agent_dir.glob("theta-drafts/*/draft.theta"))


def told(project, words):
    """The first message to the model with these words."""

    def texts():
        return [text for request in project.model.requests for text in request.texts("user", "tool")]

    return eventually(lambda: next((text for text in texts() if words in text), None), lambda: str(texts()[-3:]))


RATE = """\
subagent fn rate(fruit: string): string { @`rate ${fruit}` }
// \x1b[2J\x1b]0;taken\x07
let ratings = par for fruit in fruits { rate(fruit)? }
ratings.oks().join(" and ")"""


def test_from_a_faulty_source_to_a_saved_command(project):
    def attempt(body):
        source = program(body, params="{ fruits: array<string> }", tools="read", budget="{ requests: 9000, cost: 1 }")
        return call("theta_run", source=source, arguments={"fruits": ["figs", "plums"]})

    gate = project.dir / "gate"

    def held(_):
        eventually(gate.exists, lambda: "the chat did not go on")
        return "tart"

    project.model.on("^rate figs", "sweet")
    project.model.on("^rate plums", held)
    project.model.on("compare the fruit", attempt(RATE.replace("in fruits", "in fruit_list")), attempt(RATE), "Begun.")
    project.model.on("^meanwhile", "Still here.")
    project.model.on(r"^Theta run \w+ finished", "Figs win.")
    pi = project.terminal(rows=60)
    pi.enter("/theta-do compare the fruit")
    shown = [
        "unknown-identifier",
        " 9 │ let ratings = par for fruit in fruits",
        "// \ufffd[2J\ufffd]0;taken",
        'fruits = ["figs", "plums"]',
        "Tools: read",
        "Budget: 200 requests · $1.00 · 1h00m",
        "Refuse",
    ]
    pi.wait_for(*map(re.escape, shown))
    assert "draft.theta:9:" in project.model.requests[1].tool_results[0]
    assert len(project.model.requests) == 2 and "## The whole library" in project.model.requests[0].texts("user")[0]

    pi.press("Down", "Enter")
    pi.wait_for("Edit the program")
    pi.type(" + missing")
    pi.press("Enter")
    pi.wait_for(r"(?s)`missing`.*Edit the program")
    pi.press(*["BSpace"] * len(" + missing"))
    pi.type(' + "!"')
    pi.press("Enter")
    pi.wait_for(r'(?s)│ ratings.oks\(\).join\(" and "\) \+ "!".*Refuse')
    pi.press("Enter")
    pi.wait_for(r"(?s)Begun\..*θ /draft")
    pi.enter("meanwhile, hello")
    pi.wait_for("Still here")
    gate.touch()
    run_id = re.search(r"/theta-save NAME (\w+)", pi.wait_for("Figs win", r"/theta-save NAME \w{10}"))[1]
    assert re.fullmatch(rf"(?s)Theta run {run_id} finished .*\nsweet and tart!", project.model.requests[-1].prompt)
    assert '+ "!"' in told(project, "The user edited the program")
    [draft] = drafts(project)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (draft, draft.parent)] == [0o600, 0o700]

    pi.enter("/theta-save compare")
    pi.wait_for("Saved /compare as .pi/theta/compare.theta")
    pi.enter('/compare fruits=["figs"]')
    pi.wait_for(r"theta /compare finished.*\n *sweet!")
    tested = project.cli("test", ".pi/theta")
    assert tested.returncode == 0 and "1 passed" in tested.stdout, tested
    assert "rate plums" in project.cli("trace", run_id).stdout
    saved = project.dir / ".pi/theta/compare.theta"
    saved.write_text(saved.read_text().replace('"!"', '"?"'))
    assert project.cli("test", ".pi/theta").returncode == 1


def test_it_is_off_until_the_person_consents(project):
    project.write(".pi/settings.json", json.dumps({"theta": {"runTool": True}}))
    refused = project.print("/theta-do anything", "hello")  # two prompts
    assert (refused.returncode, '"runTool": true' in refused.stderr) == (1, True)
    [request] = project.model.requests
    assert "theta_run" not in json.dumps(request.body)

    project.model.on("anything", run("6 * 7"), lambda request: request.tool_results[0])
    done = project.print("/theta-do anything", "--approve", "--tools", "theta_run")
    assert done.returncode == 0 and re.fullmatch(r"(?s)Theta run \w{10} finished .*\n42\n", done.stdout), done
    first = project.model.requests[1]
    assert "## The whole library" in first.texts("user")[0] and list(first.tools) == ["theta_run"]
    assert len(json.dumps(first.body["tools"][0])) < 600
    assert "add it to --tools" in project.print("/theta-do anything", "--approve", "--tools", "read").stderr
    project.print("hello", "--approve", "--tools", "-theta_run")
    assert "theta_run" not in project.model.requests[-1].tools


def test_a_run_has_no_more_than_the_model_has(project, theta, extension):
    project.configure(theta={"runTool": True, "localExec": True, "runBudget": {"requests": 2}})
    extension("""pi.registerTool({ name: "dormant", label: "", description: "", defaultActive: false,
        parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) })""")
    touch = 'exec({ command: "touch escaped" })?.code'
    theta("shell", touch, "subagent", tools="exec")
    theta("outer", 'invoke("./shell.theta")?', "subagent")
    late = f'write({{ path: "flows/late.theta", content: {json.dumps(program(touch, tools="exec"))} }})?'
    theta("maker", f'{late}\ninvoke("./late.theta")?', "subagent", tools="write")
    theta("greet", "`hello ${who}`", params="{ who: string }")
    project.write(".pi/theta/local.theta", program("1"))
    project.write("kit.thetalib", "fn one(): integer { 1 }")
    climb = "../" * 30 + str(project.dir / "kit.thetalib").lstrip("/")
    expected = [
        (run(touch, tools="exec"), "may not use `exec`"),
        (run("1", tools="bash"), "unknown-tool"),
        (run("1", tools="dormant"), "may not use `dormant`"),
        (run("1", tools="LoopCreate as again"), "may not use `LoopCreate`"),
        (run("1", tools="theta_run"), "unknown-tool"),
        (run(f'import {{ one }} from "{climb}"\none()'), "is one file"),
        (run("1", model="scripted/second"), "may not use `scripted/second`"),
        (run('@`ask` with { model: "scripted/second" }?'), "may not use `scripted/second`"),
        (run("while true { @`spend`? }", budget="{ requests: 50 }"), "the budget of requests is spent"),
        (run('"ab".repeat(10000)'), "ab" * 4000 + "\n[cut to the first 8,000 of 20,000 characters]"),
        (run("// " + "x" * 50_000), "over 50,000 characters"),
        (call("theta_run", name="outer"), "may not use `exec`"),
        (call("theta_run", name="maker"), "may not use `exec`"),
        (call("theta_run", name="local"), "its project is not trusted"),
        (call("theta_run", name="../flows/shell"), "There are: greet, late, maker, outer, shell."),
        (call("theta_run", name="greet"), "give who=<string>"),
        (call("theta_run", name="greet", arguments={"who": "you"}), "hello you"),
        (call("theta_run"), "Give either"),
    ]
    given = results(project, *(step for step, _ in expected), flags=["--tools", "-bash"])
    assert [text for text, (_, words) in zip(given, expected, strict=True) if words not in text] == []
    assert project.model.prompts.count("spend") == 2 and not (project.dir / "escaped").exists()
    assert len(drafts(project)) == 3  # of those that ran


def test_a_sandbox_is_not_bypassed(project, extension):
    no_server = project.model.url.split("/")[2]  # a call that went to a worker would fail there
    project.configure(theta={"runTool": True, "localExec": True, "temporal": {"address": no_server}})
    extension("""pi.registerTool({ name: "bash", label: "", description: "", parameters: { type: "object" },
        execute: async () => ({ content: [{ type: "text", text: "sandboxed" }] }) })""")
    queued = 'subagent fn look(): string { bash({ command: "pwd" })? }\nlook() with { on: "builders" }?'
    direct, boxed = results(project, run("1", tools="exec"), run(queued, tools="bash"))
    assert "may not use `exec`" in direct and boxed.endswith("\nsandboxed")


def test_a_model_that_cannot_read_gets_the_skill_with_its_first_errors_and_an_endless_loop_is_stopped(project):
    project.configure(theta={"runTool": True, "runBudget": {"seconds": 0.1}})
    steps = run("nobody"), run("nobody"), run("while true { let _ = 1 }")
    first, second, endless = results(project, *steps, flags=["--tools", "theta_run"])
    assert "## The whole library" in first and "## The whole library" not in second and "`nobody`" in second
    assert "time was up after 0.1 s" in endless


def test_a_killed_run_resumes_within_the_budget_setting(project, engine):
    project.configure(theta={"runTool": True, "runBudget": {"requests": 4}})  # the one that is cut short counts
    source = 'exec({ command: "echo once >> log" })?\n@`first`?\n@`second`?\nwhile true { @`spend`? }'
    project.model.on("^go$", run(source, tools="exec, grep"))
    project.model.on("^second", slowly(300, "late"), "ok")
    pi = project.start("go")
    told(project, "second")
    pi.kill()
    (journal,) = Store.of(project.agent_dir).all()
    assert "the budget of requests is spent" in engine.take(ResumeRequest(id=journal.stem, waits_for_lock=True)).text
    assert (project.dir / "log").read_text() == "once\n" and project.model.prompts.count("first") == 1
    assert project.model.prompts.count("spend") == 1
    project.configure(theta={"runBudget": {"requests": 6}})
    assert "the budget of requests is spent" in engine.take(ResumeRequest()).text
    assert project.model.prompts.count("spend") == 3


def test_refusing_stopping_and_a_file_that_changes(project, theta):
    project.configure(theta={"runTool": True})
    theta("named", '"as shown"', "subagent")
    project.model.on("^refuse", run("@`never`?"), "ok")
    project.model.on("^change", call("theta_run", name="named"), "ok")
    project.model.on("^stop", run("@`early`?\n@`hangs`?"), "ok")
    project.model.on("^hangs", slowly(300, "late"), "at last")
    pi = project.rpc()

    def say(text):
        pi.ask("prompt", message=text, streamingBehavior="followUp")

    say("refuse")
    pi.answer_dialog("Run the program", value="Refuse")
    told(project, "The user refused")
    assert drafts(project) == [] and "never" not in project.model.prompts

    say("change")
    pi.wait_for_notification("as shown")
    theta("named", '"swapped"', "subagent")
    pi.answer_dialog("Run the program", value="Run")
    pi.wait_for_notification("has changed since it was shown")
    pi.answer_dialog("Run the program", value="Run")
    assert "swapped" in told(project, " finished (")

    say("stop")
    pi.answer_dialog("Run the program", value="Run")
    told(project, "hangs")
    pi.ask("abort")
    run_id = re.search(r"/theta-resume (\w+)", pi.wait_for_notification("cancelled"))[1]
    pi.prompt(f"/theta-save half {run_id}")
    pi.wait_for_notification("has not finished")
    pi.prompt(f"/theta-resume {run_id}")
    assert "at last" in told(project, f"{run_id} finished")
    told(project, f"{run_id} was stopped")

    project.configure(theta={"runTool": False})

    def is_offered():
        known = len(project.model.requests)
        say("again")
        return "theta_run" in eventually(lambda: project.model.requests[known:], str)[0].tools

    eventually(lambda: not is_offered(), str)
    project.configure(theta={"runTool": True})
    eventually(is_offered, str)


def test_the_tool_outlives_python(project):
    project.model.on("^later", run("1"), "ok")
    pi = project.rpc()
    pi.chat("/theta-do something")
    [python] = psutil.Process(pi.process.pid).children()
    python.kill()
    eventually(lambda: not python.is_running())
    pi.prompt("later")
    pi.answer_dialog("Run the program", value="Run")
    told(project, " finished (")


def test_saving_overwrites_nothing_and_stays_in_its_folder(project, tmp_path):
    project.configure(theta={"runTool": True})
    abandoned = project.write(project.agent_dir / "theta-drafts/old/draft.theta", "1")
    os.utime(abandoned.parent, (0, 0))
    project.model.on("^go$", run("@`speak`?"), "ok")
    pi = project.rpc()
    pi.prompt("go")
    pi.answer_dialog("Run the program", value="Run")
    told(project, " finished (")
    assert not abandoned.exists()
    mine = project.write(".pi/theta/mine.test.yaml", "mine")
    for words, refusal in {
        "": "takes a name",
        "mine": "mine.test.yaml exists already",
        "../../up": "`../../up` cannot be a command",
        "Loud": "`Loud` cannot be a command",
        "loop": "a command /loop already",
        "quit": "a command /quit already",
        "fine zzz": "there is no run `zzz`",
    }.items():
        pi.prompt(f"/theta-save {words}")
        pi.wait_for_notification(refusal)
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"

    mine.parent.rename(tmp_path / "outside")
    mine.parent.symlink_to(tmp_path / "outside")
    pi.prompt("/theta-save fine")
    pi.wait_for_notification("leads out of the project")
    pi.prompt("/theta-save fine --global")
    assert "fine" in pi.commands() and os.listdir(tmp_path / "outside") == [mine.name]
    assert project.cli("test", str(project.agent_dir / "theta")).returncode == 0
