"""Fills the caches of Python, pytest, the parser, Node and Pi. Any fault is left for the tests to report."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from .project import Project

if __name__ == "__main__":
    with TemporaryDirectory() as folder, Project(Path(folder)) as project:
        project.flow("main", "@`hello`?")
        project.print("/main", "--theta", "flows")
    pytest.main(["--collect-only", "-qq"])
