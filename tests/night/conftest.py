from journal.conftest import runs, theta  # noqa: F401
