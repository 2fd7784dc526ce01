"""The speed results as one picture."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_PANELS = {
    "aec": ("AEC loop", 1e3, "thousand steps a second"),
    "batch": ("4,096 games at once", 1e6, "million steps a second"),
    "training": ("Training", 1e3, "thousand learner steps a second"),
}
_OURS = ("pairing", "memory")


def draw_speed(results: dict[str, Any], path: Path) -> None:
    heights = [len(results[key]) for key in _PANELS]
    figure = Figure(figsize=(8, 6), layout="constrained")
    for axes, (key, (title, unit, label)) in zip(
        figure.subplots(3, height_ratios=heights), _PANELS.items(), strict=True
    ):
        rows = sorted(results[key].items(), key=lambda item: item[1]["per_second"])
        names = [f"throwdown {name}" if name in _OURS else name for name, _ in rows]
        colors = ["#0072b2" if name in _OURS else "#999999" for name, _ in rows]
        bars = axes.barh(names, [row["per_second"] / unit for _, row in rows], color=colors)
        notes = [
            f"{row['per_second'] / unit:.3g}" + (f"  ({row['ratio']:.1f}×)" if name in _OURS else "")
            for name, row in rows
        ]
        axes.bar_label(bars, notes, padding=4)
        axes.set_title(f"{title}: {label}", loc="left", fontsize=11)
        axes.set_xticks([])
        axes.margins(x=0.2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
