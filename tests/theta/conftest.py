from textwrap import dedent

import pytest


@pytest.fixture
def theta(project):
    """Writes a theta into the project's own folder. The keywords are its frontmatter."""
    project.configure(thetaPaths=[str(project.dir / "flows")])
    (project.dir / "flows").mkdir()

    def write(name, body, mode="prompt", **settings):
        head = "".join(f"{key}: {value}\n" for key, value in {"mode": mode, **settings}.items())
        return project.write(f"flows/{name}.theta", f"---\n{head}---\n{dedent(body).strip()}\n")

    return write


@pytest.fixture
def extension(project):
    return project.extension
