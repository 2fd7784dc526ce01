"""A run's metrics as CSV, TensorBoard events and a plot."""

import io
import math
import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from throwdown_env.support.files import write_atomically
from throwdown_env.training.run_folder import EXPLOITABILITY, REGRET, RETURN, Metrics

_LEAST_DISTANCE_DRAWN = 1e-6


def _draw_distance(axes: Axes, metrics: Metrics, name: str) -> None:
    columns = REGRET if name in REGRET else [name] * 3
    means, lows, highs = ([max(row[key], _LEAST_DISTANCE_DRAWN) for row in metrics] for key in columns)
    steps = [row["steps"] for row in metrics]
    axes.fill_between(steps, lows, highs, color="C0", alpha=0.25, linewidth=0)
    axes.plot(steps, means, color="C0", marker=".")
    label = "regret: loss to perfect play" if name in REGRET else "exploitability"
    axes.set(yscale="log", ylim=(min(means) / 3, 2 * max(highs)), ylabel=label)


def _having(name: str, metrics: Metrics) -> Metrics:
    return [row for row in metrics if not math.isnan(row.get(name, math.nan))]


def write_plot(
    path: Path, title: str, metrics: Metrics, baselines: dict[str, float], best: tuple[str, float] | None
) -> None:
    """Draw the learning curve.

    Args:
        path: The PNG file.
        title: Plain text.
        metrics: Rows without a return are left out. An exploitability or a regret goes into a second panel.
        baselines: By name, a mean return.
        best: The label and the value of the optimum, if it is known.
    """
    distance = next((name for name in (EXPLOITABILITY, "regret") if _having(name, metrics)), None)
    figure = Figure(figsize=(8, 6.5 if distance else 4.5), layout="constrained")
    panels = figure.subplots(1 + bool(distance), sharex=True, squeeze=False)[:, 0]
    if distance:
        _draw_distance(panels[1], _having(distance, metrics), distance)
    metrics = _having("mean_return", metrics)
    axes = panels[0]
    steps, means, lows, highs = ([row[key] for row in metrics] for key in ("steps", *RETURN))
    axes.fill_between(steps, lows, highs, color="C0", alpha=0.25, linewidth=0)
    axes.plot(steps, means, color="C0", marker=".", label="learner, with 95% interval")
    if best:
        axes.axhline(best[1], color="black", linewidth=1.2, label=f"{best[0]} ({best[1]:.3f})")
    for index, (name, value) in enumerate(sorted(baselines.items(), key=lambda item: -item[1]), 1):
        axes.axhline(value, color=f"C{index}", linestyle="--", linewidth=1, label=f"{name} ({value:.3f})")
    if metrics:
        # A baseline far below the learner would flatten its curve, so that one is only in the legend.
        top = axes.dataLim.y1
        bottom = min([*lows, *(value for value in baselines.values() if top - value <= 3 * (top - min(lows)))])
        room = (top - bottom) / 20 or 0.05
        axes.set_ylim(bottom - room, top + room)
    else:
        axes.text(0.5, 0.5, "The learner was not measured.", ha="center", transform=axes.transAxes)
    axes.set(ylabel="mean return", xlim=(0, None))
    panels[-1].set(xlabel="learner steps")
    figure.suptitle(textwrap.fill(title, 100), parse_math=False, fontsize=10)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    write_atomically(path, image.getvalue())
