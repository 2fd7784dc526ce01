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
_NETWORK_STYLES = {"board": ("#0072b2", "-"), "lstm": ("#d55e00", "--"), "memoryless": ("#009e73", ":")}


def draw_speed(results: dict[str, Any], path: Path) -> None:
    fastest = {name: row for name, row in results["aec_beside_open_spiel"].items() if name not in _OURS}
    results = results | {"aec": results["aec"] | fastest}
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


def draw_ladder(results: dict[str, Any], path: Path) -> None:
    """Each network as a line at its mean score, with a band over its seeds, among the `forgetful` agents."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = figure.subplots(1, len(results["runs"]), sharey=True, squeeze=False)[0]
    for axes, (board, networks) in zip(panels, results["runs"].items(), strict=True):
        spans = results["forgetful"][board]
        axes.plot(list(map(int, spans)), [each["score"] for each in spans.values()], "o-", c="#555555", ms=3, lw=1)
        axes.lines[0].set_label("forgetful, by span")
        for network, seeds in networks.items():
            scores, (color, dashes) = [each["score"] for each in seeds.values()], _NETWORK_STYLES[network]
            axes.axhline(sum(scores) / len(scores), color=color, ls=dashes, lw=2, label=network)
            axes.axhspan(min(scores), max(scores), color=color, alpha=0.2, lw=0)
        axes.set_xscale("symlog", base=2, linthresh=2, linscale=0.5)
        axes.set_xticks(ticks := [0, 2, 4, 8, 16, 32, 64], map(str, ticks))
        axes.set(title=board.replace("x", " × "), xlabel="span, in flips", xlim=(-0.5, 110))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("score: 0 is random, 1 is perfect")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
