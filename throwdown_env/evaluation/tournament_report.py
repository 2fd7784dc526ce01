"""A tournament as CSV, JSON and one self-contained HTML page."""

import io
import json
import textwrap
import warnings
from dataclasses import asdict
from itertools import permutations
from typing import Any

import numpy as np

from throwdown_env.evaluation.matches import larger_view_notes, text_notes
from throwdown_env.evaluation.page import image, page, paragraphs
from throwdown_env.evaluation.tournament import Tournament
from throwdown_env.support.display import Table, as_csv, signed

FORMAT_VERSION = 1
FILES = ("ranking.csv", "matches.csv", "tournament.json", "report.html")
NEEDS = "matplotlib"
_MOST_LABELLED = 16


def _heat_map(result: Tournament) -> bytes:
    from matplotlib.figure import Figure

    names = list(result.matrix)
    values = np.array([list(row.values()) for row in result.matrix.values()])
    reach = max(abs(values).max(), 1e-9)
    side = min(14, 3 + 0.6 * len(names))
    figure = Figure(figsize=(side + 1.5, side), layout="constrained")
    axes = figure.subplots()
    cells = axes.imshow(
        np.ma.masked_array(values, np.eye(len(names), dtype=bool)), cmap="RdBu", vmin=-reach, vmax=reach
    )
    labels = [textwrap.fill(name if len(name) <= 44 else f"…{name[-43:]}", 22) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.set(xlabel="opponent", ylabel="agent")
    for (row, column), value in np.ndenumerate(values if len(names) <= _MOST_LABELLED else []):
        if row != column:
            color = "white" if abs(value) > 0.6 * reach else "black"
            axes.text(column, row, signed(value, 2), ha="center", va="center", color=color, fontsize=9)
    figure.colorbar(cells, label="the agent's mean return", shrink=0.8)
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The tables show names that the font lacks.
        figure.savefig(png, format="png", dpi=120, bbox_inches="tight", metadata={"Software": None})
    return png.getvalue()


def _matches(result: Tournament) -> list[list[Any]]:
    """For each: the agent, the opponent, the mean return, both ends of its interval, and the stalled games."""
    pairs = permutations(result.matrix, 2)
    return [[a, b, result.matrix[a][b], *result.ci95[a][b], result.stalled[a][b]] for a, b in pairs]


def _page(result: Tournament) -> str:
    ranking = result._ranking_table().html()
    matches = Table(
        ["agent", "opponent", "mean return", "95% interval", "stalled games"],
        [[a, b, signed(mean), f"{signed(low)} to {signed(high)}", n] for a, b, mean, low, high, n in _matches(result)],
    ).html()
    body = f"""<p>{result.games:,} games a match, seed {result.seed}. Seats rotate over equal deals, and intervals are
over deals. In a game for one seat, a match shows the difference between two agents' returns.</p>
<h2>Ranking</h2>
{ranking}
{paragraphs(larger_view_notes(result.larger_views) + text_notes(result.text_agents))}
<h2>Matches</h2>
{image(_heat_map(result), "Heat map of the table below")}
{matches}"""
    return page(f"Tournament: {result.game}", body)


def contents(result: Tournament) -> list[str]:
    figures = ["mean_return", "ci95_low", "ci95_high"]
    standings = [
        [each.rank, each.agent, each.mean_return, *each.ci95, " | ".join(each.level_with)] for each in result.ranking
    ]
    matches = [[*row, result.games, stalled] for *row, stalled in _matches(result)]
    return [
        as_csv(["rank", "agent", *figures, "level_with"], standings),
        as_csv(["agent", "opponent", *figures, "games", "stalled"], matches),
        json.dumps({"format_version": FORMAT_VERSION, **asdict(result)}, indent=2) + "\n",
        _page(result),
    ]
