import json

HEAD = "---\nmode: subagent\ntools: exec, read, ask_human\n{}---\n"


def theta(project, body, header=""):
    project.write("main.theta", HEAD.format(header) + body)


def run(project, *flags):
    done = project.theta("run", "main.theta", "--format", "json", "--quiet", *flags)
    return json.loads(done.stdout) | {"said": done.stderr}
