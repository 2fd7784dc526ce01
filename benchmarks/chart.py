"""Results as pictures."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_PANELS = {
    "single": ("gymnasium.make", 1e3, "thousand steps a second"),
    "vector": ("gymnasium.make_vec, 1,024 games", 1e6, "million steps a second"),
    "aec": ("AEC loop", 1e3, "thousand steps a second"),
    "batch": ("make_batch, 4,096 games", 1e6, "million steps a second"),
    "training": ("Training, batched against one default env", 1e3, "thousand steps a second"),
}
_OURS = ("pairing", "memory")


def _is_drawn(name: str) -> bool:
    """Of ours, only those against the handcrafted opponents."""
    return name in _OURS or not name.startswith(_OURS)


def draw_speed(results: dict[str, Any], path: Path) -> None:
    fastest = {name: row for name, row in results["aec_beside_open_spiel"].items() if name not in _OURS}
    results = results | {"aec": results["aec"] | fastest}
    results = {key: {name: row for name, row in results[key].items() if _is_drawn(name)} for key in _PANELS}
    heights = [len(results[key]) for key in _PANELS]
    figure = Figure(figsize=(8, 8), layout="constrained")
    for axes, (key, (title, unit, label)) in zip(
        figure.subplots(len(heights), height_ratios=heights), _PANELS.items(), strict=True
    ):
        rows = sorted(results[key].items(), key=lambda item: item[1]["per_second"])
        names = [f"throwdown {name}" if name in _OURS else name for name, _ in rows]
        colors = ["#0072b2" if name in _OURS else "#999999" for name, _ in rows]
        bars = axes.barh(names, [row["per_second"] / unit for _, row in rows], color=colors)
        axes.bar_label(bars, [f"{float(format(bar.get_width(), '.3g')):,g}" for bar in bars], padding=4)
        axes.set_title(f"{title}: {label}", loc="left", fontsize=11)
        axes.set_xticks([])
        axes.margins(x=0.2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
