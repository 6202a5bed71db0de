import pytest


@pytest.fixture
def theta(project):
    """Writes a theta into the project's own folder. The keywords are its frontmatter."""
    project.configure(thetaPaths=[str(project.dir / "flows")])
    (project.dir / "flows").mkdir()
    return project.flow


@pytest.fixture
def extension(project):
    return project.extension
