import pytest

from harness.newcomer import Newcomer, copy_source, wheelhouse


@pytest.fixture(scope="session")
def wheels():
    return wheelhouse()


@pytest.fixture
def person(tmp_path, wheels):
    with Newcomer(tmp_path / "Zoé's files", wheels) as person:
        yield person


@pytest.fixture
def source(person):
    return copy_source(person.scratch / "theta source")
