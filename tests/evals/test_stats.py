from itertools import product
from math import comb
from random import Random

import pytest

from theta_bridge.evals.stats import adjusted, differences, interval, p_value


@pytest.mark.parametrize(
    ("passed", "cases", "bounds"), [(0, 10, (0, 0.2775)), (10, 10, (0.7225, 1)), (81, 263, (0.2553, 0.3662))]
)
def test_the_interval_is_wilsons(passed, cases, bounds):
    assert interval([1.0] * passed + [0.0] * (cases - passed)) == pytest.approx(bounds, abs=1e-4)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (5, 0), (6, 0), (3, 9), (8, 8), (30, 16), (520, 480)])
def test_on_right_and_wrong_answers_the_test_is_the_sign_test(wins, losses):
    untied = wins + losses
    exact = min(1, 2 * sum(comb(untied, fewer) for fewer in range(min(wins, losses) + 1)) / 2**untied)
    gaps = differences([1] * wins + [0] * losses + [1] * 50, [0] * wins + [1] * losses + [1] * 50)
    assert p_value(gaps) == pytest.approx(exact, abs=0 if untied <= 16 else 0.01)


def test_thirds_that_sum_alike_count_as_alike():
    thirds = [1, 1, 2, -1, 3, 2, -2]
    sums = [sum(map(int.__mul__, thirds, signs)) for signs in product((1, -1), repeat=len(thirds))]
    assert p_value([each / 3 for each in thirds]) == sum(abs(total) >= sum(thirds) for total in sums) / len(sums)


def test_equal_variants_seldom_seem_to_differ_though_repeats_of_a_case_go_together():
    random = Random(1)

    def means():
        chances = [random.choice([0.05, 0.95]) for _ in range(12)]
        return [sum(random.random() < chance for _ in range(5)) / 5 for chance in chances]

    evals = [(means(), means()) for _ in range(300)]
    assert 0 < sum(p_value(differences(*pair)) < 0.05 for pair in evals) <= 20
    assert sum(low <= 0.5 <= high for low, high in (interval(first) for first, _ in evals)) >= 280


def test_holms_correction():
    assert adjusted([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
