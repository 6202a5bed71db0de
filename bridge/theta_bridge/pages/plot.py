"""Score against cost, as SVG. Places are in per cent, so that its text keeps its size on any screen."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from math import floor, log10

from ..evals.report import VariantReport

_HEIGHT = 240
_TICKS, _COLOURS = 5, 6


def plot_of(variants: Sequence[VariantReport]) -> str:
    """Models that cost nothing, such as local ones, are set against their time."""
    if any(variant.cost for variant in variants):
        title, amounts = "Cost of a run, in dollars", [variant.cost / len(variant.runs) for variant in variants]
    else:
        title, amounts = "Median seconds (no variant has a cost)", [variant.median_seconds for variant in variants]
    most = _round_above(max(amounts) or 1)
    parts = []
    for tick in range(_TICKS + 1):
        share = tick / _TICKS
        parts += [
            f'<line class="grid" x2="100%" y1="{_y(share)}" y2="{_y(share)}"/>',
            f'<text x="-8" y="{_y(share) + 4}" text-anchor="end">{share:.1f}</text>',
            f'<text x="{_x(share)}" y="{_HEIGHT + 20}" text-anchor="middle">{most * share:.3g}</text>',
        ]
    parts.append(f'<text x="50%" y="{_HEIGHT + 40}" text-anchor="middle">{title}</text>')
    parts.append(f'<text transform="translate(-34 {_y(0.5)}) rotate(-90)" text-anchor="middle">Score</text>')
    legend = []
    for number, (variant, amount) in enumerate(zip(variants, amounts, strict=True)):
        x, (low, high), name = _x(amount / most), variant.interval, escape(variant.name)
        colour = f"colour-{number % _COLOURS}"
        whisker = f'<line x1="{x}" x2="{x}" y1="{_y(low)}" y2="{_y(high)}"/>'
        dot = f'<circle cx="{x}" cy="{_y(variant.score)}" r="6"/>'
        label = f'<text x="{x}" dx="10" y="{_y(variant.score) + 4}">{number + 1}</text>'
        parts.append(f'<g class="{colour}"><title>{name}: {variant.score:.2f}</title>{whisker}{dot}{label}</g>')
        legend.append(f'<li class="{colour}">{name}</li>')
    opening = f'<svg width="100%" height="{_HEIGHT}" role="img" aria-label="Score against: {title}">'
    return f"<div>{opening}{''.join(parts)}</svg></div><ol>{''.join(legend)}</ol>"


def _round_above(amount: float) -> float:
    unit = 10.0 ** floor(log10(amount))
    return next(step * unit for step in (1.5, 2.5, 5, 10, 15) if step * unit > amount)


def _x(share: float) -> str:
    return f"{share:.1%}"


def _y(share: float) -> int:
    return round((1 - share) * _HEIGHT)
