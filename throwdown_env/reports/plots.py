"""This module draws learning curves and heat maps, as PNG or PDF.

Wherever a user's text can appear, `parse_math=False` keeps a `$` in it from starting a formula.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from throwdown_env.support.display import with_sign

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LINES = 10  # that have a colour of their own
_LEAST_DRAWN = 1e-6  # On a log axis, smaller values are raised to this.
_LONGEST_LABEL = 200  # characters
_LONGEST_AGENT_NAME = 44  # characters, beside a heat map
_MOST_ROWS_WITH_NUMBERS = 16  # A larger heat map has only colours in its cells.
_MOST_GAPS_BETWEEN_TICKS = 5  # With more, the labels of the steps would overlap.
_FURTHEST_REFERENCE = 3  # below the top of a linear axis, in heights of the curves
_FEWEST_POINTS_WITHOUT_MARKERS = 10
# `None` keeps the version and the date out of a file, so that equal plots give equal bytes.
_NO_METADATA = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
_MARKERS = "os+x^"  # hollow and unlike, so that a line under another still shows
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (1, 4)), (0, (8, 5)))


class Line(NamedTuple):
    """A line is one learning curve, and may have intervals and single seeds too."""

    label: str  # Lines with the same label have the same colour in all panels.
    steps: Sequence[float]
    means: Sequence[float]
    intervals: Sequence[Sequence[float]] | None = None  # (low, high) for each step, drawn as a band
    by_seed: Sequence[Sequence[float]] = ()  # Each seed's values. If there are several, each gets a thin line.


class Panel(NamedTuple):
    """A panel is one pair of axes, with the curves of one measure."""

    label: str  # of the y axis
    is_loss: bool  # It is a loss to perfect play, such as the regret, which is never negative. That gets a log axis.
    lines: Sequence[Line]
    references: Mapping[str, float] = {}  # the heights of horizontal lines, by name
    title: str = ""
    x_label: str = "steps"
    is_chance: bool = False  # A probability is shown from 0 to 1, so that noise does not look like a trend.


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def _file_content(figure: "Figure", file_format: str = "png") -> bytes:
    from matplotlib import rc_context

    content = io.BytesIO()
    # Publishers refuse the Type 3 fonts that a PDF has by default.
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph")  # The font lacks some letters, but the page's tables have them.
        figure.savefig(content, format=file_format, dpi=120, bbox_inches="tight", metadata=_NO_METADATA[file_format])
    return content.getvalue()


def _wrapped(label: str, width: int) -> str:
    """Break a label into lines, and cut a very long one short."""
    if len(label) > _LONGEST_LABEL:
        label = label[: _LONGEST_LABEL - 1] + "…"
    return textwrap.fill(label, width)


def _legend(owner: "Axes | Figure", handles: Sequence["Artist"], labels: Sequence[str], **style: Any) -> None:
    """Add a legend that shows the labels just as they are."""
    # The labels go in afterwards, since matplotlib 3.9 drops one that starts with an underscore.
    legend = owner.legend(handles, [" "] * len(labels), frameon=False, **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def _style(number: int) -> dict[str, Any]:
    """Choose the look of the line with this number. Once the colours are used up, the dashes change."""
    n_cycles, color = divmod(number, MOST_LINES)
    return {"color": f"C{color}", "linestyle": _DASHES[n_cycles % len(_DASHES)]}


def _draw_line(axes: "Axes", line: Line, number: int, is_log: bool) -> list[float]:
    """Draw a mean with its seeds and its band, in the look of `number`. Return all values that the axes must show."""
    floor = _LEAST_DRAWN if is_log else -np.inf
    style = _style(number)
    marker = None
    if len(line.steps) < _FEWEST_POINTS_WITHOUT_MARKERS:
        marker = _MARKERS[number % len(_MARKERS)]
    means = np.maximum(line.means, floor)
    axes.plot(line.steps, means, marker=marker, fillstyle="none", linewidth=1.8, **style)
    shown = means.tolist()
    if len(line.by_seed) > 1:
        seed_marker = "." if len(line.steps) == 1 else None
        for values in np.maximum(line.by_seed, floor):
            axes.plot(line.steps, values, marker=seed_marker, linewidth=0.6, alpha=0.6, **style)
            shown += values.tolist()
    if line.intervals:
        lows, highs = np.array(line.intervals).T
        if is_log:  # That axis has no 0, so a band that reaches down to it ends below all else.
            is_drawable = lows > floor
            lowest = min([*means, *lows[is_drawable]])
            lows = np.where(is_drawable, lows, lowest / 2)
            highs = np.maximum(highs, floor)
        axes.fill_between(line.steps, lows, highs, color=style["color"], alpha=0.2, linewidth=0)
        shown += [value for value in (*lows, *highs) if value > floor]
    return shown


def _draw_references(axes: "Axes", references: Mapping[str, float]) -> None:
    """Draw the references as horizontal lines, with a legend of their own beside the axes."""
    highest_first = sorted(references.items(), key=lambda item: -item[1])
    labels = []
    levels = []
    for (name, value), dashes in zip(highest_first, cycle(_DASHES)):
        would_round_to_zero = 0 < abs(value) < 0.0005
        digits = ".1g" if would_round_to_zero else ".3f"
        labels.append(f"{_wrapped(name, 28)} ({value:{digits}})")
        levels.append(axes.axhline(value, color="0.25", linestyle=dashes, linewidth=1))
    if levels:
        _legend(axes, levels, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=3)


def _scale_for_loss(axes: "Axes", shown: list[float], references: Mapping[str, float]) -> None:
    """Fit a log axis to the curves. A reference far below them would flatten them, so it is left outside."""
    from matplotlib.ticker import LogLocator

    near = [value for value in references.values() if value > min(shown) / 100]
    values = shown + near
    axes.set(yscale="log", ylim=(min(values) / 2, 2 * max(values)))
    spans_two_decades = max(values) >= 100 * min(values)
    ticks_in_a_decade = (1,) if spans_two_decades else (1, 2, 5)
    axes.yaxis.set_major_locator(LogLocator(subs=ticks_in_a_decade))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


def _scale_for_return(axes: "Axes", shown: list[float], references: Mapping[str, float]) -> None:
    """Fit a linear axis to the curves, and to the references that are not far below them."""
    top = max([*shown, *references.values()])
    height_of_curves = top - min(shown)
    near = [value for value in references.values() if top - value <= _FURTHEST_REFERENCE * height_of_curves]
    bottom = min([*shown, *near])
    margin = (top - bottom) / 8
    if margin == 0:
        margin = 0.05
    axes.set_ylim(bottom - margin, top + margin)


def _draw_panel(axes: "Axes", panel: Panel, labels: Sequence[str]) -> None:
    """Draw one panel. A line's place among `labels`, which are those of all panels, decides its look."""
    from matplotlib.ticker import EngFormatter, MaxNLocator

    shown = []
    for line in panel.lines:
        if len(line.steps):
            shown += _draw_line(axes, line, labels.index(line.label), is_log=panel.is_loss)
    _draw_references(axes, panel.references)
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_GAPS_BETWEEN_TICKS, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if not shown:
        axes.text(0.5, 0.5, "There is no curve.", ha="center", transform=axes.transAxes)
        axes.set_xticks([])
    elif panel.is_loss:
        _scale_for_loss(axes, shown, panel.references)
    elif panel.is_chance:
        axes.set_ylim(0, 1.05)
    else:
        _scale_for_return(axes, shown, panel.references)
    axes.set(ylabel=panel.label, xlabel=panel.x_label, xlim=(0, None))
    axes.set_title(panel.title, fontsize=10, parse_math=False)
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _distinct_labels(panels: Sequence[Panel]) -> list[str]:
    """List the labels of all lines, in the order in which they first appear."""
    labels = []
    for panel in panels:
        for line in panel.lines:
            if line.label not in labels:
                labels.append(line.label)
    return labels


def curves(title: str, panels: Sequence[Panel], n_columns: int = 1, file_format: str = "png") -> bytes:
    """Draw a grid of panels with one legend, as `"png"` or `"pdf"`."""
    from matplotlib.lines import Line2D

    labels = _distinct_labels(panels)
    legend_texts = [_wrapped(label, 100) for label in labels]
    fits_one_row = sum(map(len, legend_texts)) < 60
    legend_columns = max(1, len(labels)) if fits_one_row else 1
    legend_rows = sum(1 + text.count("\n") for text in legend_texts) / legend_columns

    n_rows = math.ceil(len(panels) / n_columns)
    figure = _figure(width=4 + 4 * n_columns, height=1 + 2.8 * n_rows + 0.2 * legend_rows)
    for position, panel in enumerate(panels, 1):
        axes = figure.add_subplot(n_rows, n_columns, position)
        _draw_panel(axes, panel, labels)
    figure.suptitle(textwrap.fill(title, 100), parse_math=False, fontsize=10)
    handles = [Line2D([], [], **_style(number)) for number in range(len(labels))]
    _legend(figure, handles, legend_texts, loc="outside lower center", fontsize=9, ncols=legend_columns)
    return _file_content(figure, file_format)


def _agent_label(name: str) -> str:
    """Wrap an agent's name for an axis. Of a long one, keep the end."""
    if len(name) > _LONGEST_AGENT_NAME:
        name = "…" + name[-(_LONGEST_AGENT_NAME - 1) :]
    return textwrap.fill(name, _LONGEST_AGENT_NAME // 2)


def _write_into_cells(axes: "Axes", returns: np.ndarray, largest: float) -> None:
    """Write each return into its cell, but for the diagonal. A dark cell gets white text."""
    for (row, column), value in np.ndenumerate(returns):
        if row != column:
            color = "white" if abs(value) > 0.6 * largest else "black"
            axes.text(column, row, with_sign(value, 2), ha="center", va="center", color=color, fontsize=9)


def heat_map(matrix: Mapping[str, Mapping[str, float]]) -> bytes:
    """Draw each agent's mean return against each opponent, as a PNG."""
    n_agents = len(matrix)
    returns = np.array([[row[opponent] for opponent in matrix] for row in matrix.values()])
    largest = max(abs(returns).max(), 1e-9)
    off_diagonal = np.ma.masked_array(returns, np.eye(n_agents, dtype=bool))

    side = min(14, 3 + 0.6 * n_agents)
    figure = _figure(width=side + 1.5, height=side)
    axes = figure.subplots()
    cells = axes.imshow(off_diagonal, cmap="RdBu", vmin=-largest, vmax=largest)
    labels = [_agent_label(name) for name in matrix]
    axes.set_xticks(range(n_agents), labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(n_agents), labels, parse_math=False)
    axes.set(xlabel="opponent", ylabel="agent")
    if n_agents <= _MOST_ROWS_WITH_NUMBERS:
        _write_into_cells(axes, returns, largest)
    figure.colorbar(cells, label="the agent's mean return", shrink=0.8)
    return _file_content(figure)
