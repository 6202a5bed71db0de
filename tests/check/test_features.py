"""The checker, feature by feature. support.py describes the case files."""

from pathlib import Path

import pytest

from check.support import assert_as_marked, cases_in


@pytest.mark.parametrize("files", cases_in(*sorted(Path(__file__).with_name("cases").glob("*.txt"))))
def test_case(files):
    assert_as_marked(files)
