"""Takes the README's picture: Pi's real screen during a run of examples/review.theta, as docs/run.svg."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from . import ROOT
from .model import Request, Step, answer, call, slowly
from .project import Project

FILES = [f"src/{name}.py" for name in ("api", "auth", "billing", "cache", "config", "jobs", "mail", "orders", "search")]
COLUMNS = 92


def reviewer(request: Request) -> Step:
    position, path = next((at, path) for at, path in enumerate(FILES) if path in request.prompt)
    steps = [call("read", path=path), call("grep", pattern=f"import {Path(path).stem}"), answer([])]
    taken = len(request.tool_results)
    is_stuck = position % 3 == taken and position > 2
    return slowly(60 if is_stuck else 0.3 + position / 5, steps[taken])


def main() -> None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Project(Path(scratch)) as project:
        project.dir = project.home / "shop"
        for path in FILES:
            project.write(path, "pass\n")
        project.model.on("review it", reviewer)
        pi = project.terminal("--theta", str(ROOT / "examples"), columns=COLUMNS, rows=30)
        pi.enter("/new")
        pi.wait_for("New session")
        pi.enter(f"/review files={','.join(FILES)} focus=security")
        pi.wait_for(r"θ /review +7s")
        lines = Text.from_ansi(pi.screen(colors=True)).split("\n")
    first = next(at for at, line in enumerate(lines) if "Running /review" in line.plain)
    console = Console(record=True, width=COLUMNS)
    for line, following in zip(lines[first:], [*lines[first + 1 :], Text("end")], strict=True):
        if line.plain.strip() or following.plain.strip():
            console.print(line, crop=True, no_wrap=True)
    svg = console.export_svg(title="pi")
    start, end = svg.index("@font-face"), svg.index(".terminal-", svg.rindex("@font-face"))
    (ROOT / "docs" / "run.svg").write_text(svg[:start] + svg[end:], "utf-8")  # without its fonts from the web


if __name__ == "__main__":
    main()
