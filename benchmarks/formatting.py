"""Numbers and tables as the manual shows them."""

from collections.abc import Iterable, Sequence
from math import floor, log10
from typing import Any

Results = dict[str, Any]
OPPONENTS = {"handcrafted": "`max` or `greedy`", "optimal": "`optimal`", "ppo": "`ppo`", "own": "your own"}


def number(value: float, form: str = ".3f") -> str:
    text = format(value, form)
    return text.replace("-", "−") if float(text) else text.lstrip("+-")


def rate(row: Results) -> str:
    per_second = row["per_second"]
    return f"{per_second / 1e6:.1f}M" if per_second >= 1e6 else f"{float(f'{per_second:.3g}'):,.0f}"


def ratio(value: float) -> str:
    """Write a ratio with two digits."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def spread(middle: float, values: Sequence[float], form: str) -> str:
    return f"{number(middle, form)} ({number(min(values), form)} to {number(max(values), form)})"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
    return "\n\n" + "\n".join(lines) + "\n\n"


def machine_of(results: Results) -> str:
    return "{processor}, Python {python}".format(**results["machine"])


def two_digits(value: float) -> str:
    """Write a figure with at least two digits, however small it is."""
    return f"{value:.{max(3, 1 - floor(log10(value)))}f}" if value else "0"
