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
_NETWORK_STYLES = {
    "board": ("#0072b2", "-"),
    "attention": ("#cc79a7", "-."),
    "lstm": ("#d55e00", "--"),
    "memoryless": ("#009e73", ":"),
}
_LEAST_REGRET_DRAWN = 1e-5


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
    """Each network as a line at its mean regret, with a band over its seeds, among the `forgetful` agents."""

    def regrets(runs: dict[str, Any]) -> list[float]:
        return [max(each["regret_per_pair"], _LEAST_REGRET_DRAWN) for each in runs.values()]

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    panels = figure.subplots(1, len(results["runs"]), sharey=True, squeeze=False)[0]
    for axes, (board, networks) in zip(panels, results["runs"].items(), strict=True):
        spans = results["forgetful"][board]
        axes.plot(list(map(int, spans)), regrets(spans), "o-", c="#555555", ms=3, lw=1)
        axes.lines[0].set_label("forgetful, by span")
        for network, seeds in networks.items():
            values, (color, dashes) = regrets(seeds), _NETWORK_STYLES[network]
            axes.axhline(sum(values) / len(values), color=color, ls=dashes, lw=2, label=network)
            axes.axhspan(min(values), max(values), color=color, alpha=0.2, lw=0)
        axes.set_xscale("symlog", base=2, linthresh=2, linscale=0.5)
        axes.set_xticks(ticks := [0, 2, 4, 8, 16, 32, 64], map(str, ticks))
        axes.set(title=board.replace("x", " × "), xlabel="span, in flips", xlim=(-0.5, 110), yscale="log")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"regret for each pair (drawn from {_LEAST_REGRET_DRAWN:g} up)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
