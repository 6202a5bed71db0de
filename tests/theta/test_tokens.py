"""Unlike times, these figures are the same on every machine, so the tests can hold them."""

import pytest

from benchmarks.tokens import CHAT_TARGET, UNCACHED_TARGET, chat_ratio, uncached_ratio


def test_the_package_adds_little_to_a_plain_chat(project):
    assert 1 < chat_ratio(project) <= CHAT_TARGET


@pytest.mark.parametrize("mode", ["prompt", "subagent"])
def test_a_change_of_answer_type_keeps_the_providers_cache(project, mode):
    assert uncached_ratio(project, mode) <= UNCACHED_TARGET
    assert len(project.model.requests) == 18  # one for each query
