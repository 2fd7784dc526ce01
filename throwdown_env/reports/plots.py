"""Learning curves and heat maps, as PNG. Users' text is never read as mathematics."""

import io
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.support.display import signed

MOST_LINES = 10  # as many as there are colours
_LEAST_DRAWN = 1e-6  # on a log axis
_LONGEST_LABEL = 200
_MOST_LABELLED = 16  # rows of a heat map
_MARKERS = "os+x^"  # hollow and unlike, so that a line under another still shows
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (1, 4)), (0, (8, 5)))


class Line(NamedTuple):
    label: str  # Lines with one label have one colour in all panels.
    steps: Sequence[float]
    means: Sequence[float]
    intervals: Sequence[Sequence[float]] | None = None


class Panel(NamedTuple):
    label: str  # of its values
    is_loss: bool  # A loss is on a log axis, where an interval that reaches 0 runs off the bottom.
    lines: Sequence[Line]
    references: Mapping[str, float] = {}  # level lines, by name
    title: str = ""
    against: str = "steps"
    is_chance: bool = False  # A chance is shown from 0 to 1, so that noise does not look like a trend.


def _figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _png(figure: Any) -> bytes:
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The tables show names that the font lacks.
        figure.savefig(png, format="png", dpi=120, bbox_inches="tight", metadata={"Software": None})
    return png.getvalue()


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(label[:_LONGEST_LABEL], width)


def _legend(owner: Any, handles: Sequence[Any], labels: Sequence[str], **style: Any) -> None:
    # The labels go in afterwards, since matplotlib 3.9 drops one that starts with an underscore.
    legend = owner.legend(handles, [" "] * len(labels), frameon=False, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def _draw(axes: Any, panel: Panel, colors: Mapping[str, str]) -> None:
    from matplotlib.ticker import EngFormatter

    floor, shown = _LEAST_DRAWN if panel.is_loss else -np.inf, []
    for line in (line for line in panel.lines if len(line.steps)):
        shown += (means := np.maximum(line.means, floor)).tolist()
        marker = _MARKERS[list(colors).index(line.label) % len(_MARKERS)] if len(means) < 10 else None
        axes.plot(line.steps, means, color=colors[line.label], marker=marker, fillstyle="none")
        if line.intervals:
            axes.fill_between(
                line.steps, *np.maximum(line.intervals, floor).T, color=colors[line.label], alpha=0.2, linewidth=0
            )
    references = sorted(panel.references.items(), key=lambda item: -item[1])
    levels = {
        _wrapped(name, 28) + f" ({value:.3f})": axes.axhline(value, color="0.25", linestyle=dashes, linewidth=1)
        for (name, value), dashes in zip(references, _DASHES, strict=False)
    }
    if levels:
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        _legend(axes, list(levels.values()), list(levels), **place, fontsize=8, handlelength=3)
    # Neither a wide interval nor a far reference may flatten the curves, so these can lie outside of the panel.
    if not shown:
        axes.text(0.5, 0.5, "There is no curve.", ha="center", transform=axes.transAxes)
        axes.set_xticks([])
    elif panel.is_loss:
        shown += [value for _, value in references if value > min(shown) / 100]
        axes.set(yscale="log", ylim=(min(shown) / 2, 2 * max(shown)))
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5) if max(shown) < 100 * min(shown) else (1,))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    elif panel.is_chance:
        axes.set_ylim(0, 1.05)
    else:
        top = max([*shown, *panel.references.values()])
        bottom = min([*shown, *(value for _, value in references if top - value <= 3 * (top - min(shown)))])
        axes.set_ylim(bottom - (room := (top - bottom) / 8 or 0.05), top + room)
    axes.set(ylabel=panel.label, xlabel=panel.against, xlim=(0, None))
    axes.set_title(panel.title, fontsize=10, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def curves(title: str, panels: Sequence[Panel], n_columns: int = 1) -> bytes:
    """Means against steps, each with a band for its interval."""
    from matplotlib.lines import Line2D

    names = dict.fromkeys(line.label for panel in panels for line in panel.lines)
    colors = {name: f"C{index}" for index, name in enumerate(names)}
    labels, n_rows = [_wrapped(name, 100) for name in names], -(-len(panels) // n_columns)
    in_a_row = max(1, len(labels)) if sum(map(len, labels)) < 60 else 1
    figure = _figure(
        4 + 4 * n_columns, 1 + 2.8 * n_rows + 0.2 * sum(1 + each.count("\n") for each in labels) / in_a_row
    )
    for index, panel in enumerate(panels, 1):
        _draw(figure.add_subplot(n_rows, n_columns, index), panel, colors)
    figure.suptitle(textwrap.fill(title, 100), parse_math=False, fontsize=10)
    handles = [Line2D([], [], color=color) for color in colors.values()]
    _legend(figure, handles, labels, loc="outside lower center", fontsize=9, ncols=in_a_row)
    return _png(figure)


def heat_map(matrix: Mapping[str, Mapping[str, float]]) -> bytes:
    """Each agent's mean return against each opponent."""
    names = list(matrix)
    values = np.array([list(row.values()) for row in matrix.values()])
    reach = max(abs(values).max(), 1e-9)
    side = min(14, 3 + 0.6 * len(names))
    figure = _figure(side + 1.5, side)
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
    return _png(figure)
