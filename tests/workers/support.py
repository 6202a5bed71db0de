from theta_bridge.messages import Conditions

HEAD = "---\nmode: subagent\ntools: exec, read, ask_human\n{}---\n"


def theta(project, body, header=""):
    project.write("main.theta", HEAD.format(header) + body)


def run(engine, on=None, file="main.theta", **more):
    """What `theta run --format json` would print, and as `said` its warnings and logs."""
    outcome = engine.run(file, conditions=Conditions(queue=on), **more)
    return outcome.summary() | {"said": "\n".join(event.text for event in engine.events if event.kind != "step")}
