"""A comparison as a plot, CSV, JSON and one self-contained HTML page."""

import io
import json
import textwrap
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

from throwdown_env.evaluation.page import image, page, paragraphs
from throwdown_env.experiments.comparison import Comparison, setting_text
from throwdown_env.experiments.stored_runs import METRICS
from throwdown_env.support.display import Table, as_csv

FORMAT_VERSION = 1
FILES = ("groups.csv", "comparison.json", "curves.png", "report.html")
_MOST_DRAWN = 10  # as many as there are colours
_LEAST_DRAWN = 1e-6  # on a log axis
_LONGEST_LABEL = 200
_STYLE = "th, td:nth-last-child(-n + 3) { white-space: nowrap; }\n"


def _draw(axes: Any, result: Comparison, metric: str) -> None:
    """A loss is on a log axis, where an interval that reaches 0 runs off the bottom."""
    is_loss, drawn = metric != "mean_return", []
    floor = _LEAST_DRAWN if is_loss else -np.inf
    for index, group in enumerate(result.groups[:_MOST_DRAWN]):
        if (curve := group.curves.get(metric)) and curve.steps:
            drawn += (means := np.maximum(curve.mean, floor)).tolist()
            axes.plot(curve.steps, means, color=f"C{index}", marker="." if len(means) < 10 else None)
            if curve.ci95:
                lows, highs = np.maximum(curve.ci95, floor).T
                axes.fill_between(curve.steps, lows, highs, color=f"C{index}", alpha=0.2, linewidth=0)
    if drawn and is_loss:
        axes.set(yscale="log", ylim=(min(drawn) / 2, 2 * max(drawn)))
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5) if max(drawn) < 100 * min(drawn) else (1,))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    elif drawn:  # With few seeds, one wide interval would flatten every curve.
        room = (max(drawn) - min(drawn)) / 4 or 0.05
        axes.set_ylim(min(drawn) - room, max(drawn) + room)
    axes.set(ylabel=metric.replace("_", " "))
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _plot(result: Comparison) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter

    groups = result.groups[:_MOST_DRAWN]
    metrics = [metric for metric in METRICS if any(metric in group.curves for group in groups)]
    labels = [textwrap.fill(group.name[:_LONGEST_LABEL], 100) for group in groups]
    height = 1 + 2.8 * len(metrics) + 0.2 * sum(1 + label.count("\n") for label in labels)
    figure = Figure(figsize=(8, height), layout="constrained")
    panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
    for axes, metric in zip(panels, metrics, strict=True):
        _draw(axes, result, metric)
    panels[-1].set(xlabel="learner steps", xlim=(0, None))
    panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    title = f"{result.game}: mean over seeds, with 95% interval"
    figure.suptitle(textwrap.fill(title, 100), parse_math=False, fontsize=10)
    lines = [Line2D([], [], color=f"C{index}") for index in range(len(groups))]
    for text in figure.legend(lines, labels, loc="outside lower center", frameon=False, fontsize=9).get_texts():
        text.set_parse_math(False)
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The tables show names that the font lacks.
        figure.savefig(png, format="png", dpi=120, metadata={"Software": None})
    return png.getvalue()


def _page(result: Comparison, png: bytes) -> str:
    runs = [
        [run, group.name, seed, f"{steps:,}", group._figure(value)]
        for group in result.groups
        for run, seed, steps, value in zip(group.runs, group.seeds, group.steps, group.values, strict=True)
    ]
    method = "A curve covers the steps that all of its seeds have. Intervals are Student's, over seeds."
    method += f" The best {_MOST_DRAWN} groups are drawn." * (len(result.groups) > _MOST_DRAWN)
    parts = [
        paragraphs([result._summary()]),
        result._table().html(),
        paragraphs(result.notes),
        "<h2>Curves</h2>",
        image(png, "Each group's learning curves"),
        paragraphs([method]),
        "<h2>Runs</h2>",
        Table(["run", "group", "seed", "steps", result.groups[0].metric.replace("_", " ")], runs).html(),
        "<h2>Settings that all share</h2>",
        paragraphs([", ".join(f"{name}={setting_text(value)}" for name, value in result.shared.items())]),
    ]
    return page(f"Comparison: {result.game}", "\n".join(parts), _STYLE)


def contents(result: Comparison) -> list[str | bytes]:
    header = ["group", "seeds", "metric", "mean", "ci95_low", "ci95_high"]
    rows: list[list[object]] = [
        [each.name, len(each.seeds), each.metric, each.mean, *(each.ci95 or ("", ""))] for each in result.groups
    ]
    stored, png = json.dumps({"format_version": FORMAT_VERSION, **asdict(result)}, indent=2) + "\n", _plot(result)
    return [as_csv(header, rows), stored, png, _page(result, png)]
