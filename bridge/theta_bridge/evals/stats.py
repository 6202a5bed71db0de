"""The statistics of an eval. The unit is the case: its repeats are not independent, so they come here as one mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from random import Random
from statistics import NormalDist, fmean

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_MOST_ENUMERATED, _DRAWS = 16, 20_000
_ROUNDING = 1e-9


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's interval for the mean. Scores between 0 and 1 vary less than it assumes, so there it errs wide."""
    mean, weight = fmean(scores), _Z**2 / len(scores)
    middle = (mean + weight / 2) / (1 + weight)
    half = sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    return max(0.0, round(middle - half, 12)), min(1.0, round(middle + half, 12))


def differences(first: Sequence[float], second: Sequence[float]) -> list[float]:
    """Of the cases that are not tied."""
    return [one - other for one, other in zip(first, second, strict=True) if abs(one - other) > _ROUNDING]


def p_value(gaps: Sequence[float]) -> float:
    """A paired permutation test, two-sided: how often a coin for each difference's sign gives a sum as far from 0."""
    observed = abs(sum(gaps)) - _ROUNDING
    if len(gaps) <= _MOST_ENUMERATED:
        sums = [0.0]
        for gap in gaps:
            sums = [total + signed for total in sums for signed in (gap, -gap)]
        return sum(abs(total) >= observed for total in sums) / len(sums)
    random, sizes = Random(0), Counter(map(abs, gaps)).items()
    as_far = 0
    for _ in range(_DRAWS):
        total = sum(size * (2 * random.getrandbits(times).bit_count() - times) for size, times in sizes)
        as_far += abs(total) >= observed
    return (as_far + 1) / (_DRAWS + 1)  # the observed signs count as a draw, so it is never 0


def adjusted(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, since among many pairs one will differ by chance."""
    result, least = list(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        least = max(least, min(1.0, (len(p_values) - rank) * p_values[position]))
        result[position] = least
    return result
