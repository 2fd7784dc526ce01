"""`compare` sets runs side by side, grouped by what differs in their settings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from throwdown_env.errors import InputError
from throwdown_env.evaluation.measures import MEAN_RETURN, METRICS
from throwdown_env.experiments.pooling import Curve, mean_curve, pool_runs, settings_as_text, settings_that_differ
from throwdown_env.experiments.stored_runs import Runs, StoredRun, find_runs, read_runs
from throwdown_env.reports.page import (
    PAGE,
    Heading,
    Image,
    Reportable,
    Section,
    as_json,
    page,
    require_writable,
    write_report,
)
from throwdown_env.reports.plots import MOST_LINES, Line, Panel, curves
from throwdown_env.support.display import Block, Table, as_csv, with_sign
from throwdown_env.support.files import user_path
from throwdown_env.support.statistics import Interval, interval

_UNEVEN = 1.25  # A note warns of a group whose longest run has over so many times the steps of its shortest.
_MEANINGS = {
    "exploitability": "exploitability (perfect play has 0)",
    "regret": "regret a game (perfect play has 0)",
    "mean_return": "mean return (higher is better)",
}


@dataclass(frozen=True)
class Group:
    """A group has the runs that differ only in their seed.

    Attributes:
        name: The settings that tell it from the other groups, as text.
        settings: The same as a dict.
        seeds: The seed of each run.
        metric: `"exploitability"`, `"regret"` or `"mean_return"`: the first of these that all compared runs have.
            If any run is trained only against imperfect opponents, it is the return.
        mean: The mean of `values`.
        ci95: Student's 95% interval for it, over seeds. `None` with one seed.
        values: Each run's last measurement of the metric.
        steps: The steps at each of those.
        runs: The folder of each run.
        curves: By name, each of the three metrics that all its runs have.
    """

    name: str
    settings: dict[str, Any]
    seeds: list[int]
    metric: str
    mean: float
    ci95: Interval | None
    values: list[float]
    steps: list[int]
    runs: list[str]
    curves: dict[str, Curve]

    def _figure(self, value: float) -> str:
        return with_sign(value) if self.metric == MEAN_RETURN else f"{value:.4f}"

    def _range(self, low: float, high: float) -> str:
        return f"{self._figure(low)} to {self._figure(high)}"

    def _table_row(self) -> list[object]:
        steps = f"{min(self.steps):,}"
        if max(self.steps) != min(self.steps):
            steps += f" to {max(self.steps):,}"
        lowest_to_highest = self._range(min(self.values), max(self.values))
        ci95 = self._range(*self.ci95) if self.ci95 else "none"
        return [self.name, len(self.seeds), steps, self._figure(self.mean), lowest_to_highest, ci95]


@dataclass(frozen=True)
class Comparison(Reportable):
    """A comparison sets training runs of one game side by side.

    Attributes:
        game: The GAME.
        groups: The best first.
        shared: The settings that all groups have in common.
        notes: What to know when reading it, such as the runs that were left out.
    """

    game: str
    groups: list[Group]
    shared: dict[str, Any]
    notes: list[str]

    _FILES = ("groups.csv", "comparison.json", "curves.png", PAGE)

    def _metric_label(self) -> str:
        return self.groups[0].metric.replace("_", " ")

    def _table(self) -> Table:
        header = ["group", "seeds", "steps", self._metric_label(), "lowest to highest", "95% interval"]
        rows = [group._table_row() for group in self.groups]
        return Table(header, rows, (1, 2, 3, 4, 5))

    def _table_of_runs(self) -> Table:
        rows = []
        for group in self.groups:
            for run, seed, steps, value in zip(group.runs, group.seeds, group.steps, group.values, strict=True):
                rows.append([run, group.name, seed, f"{steps:,}", group._figure(value)])
        return Table(["run", "group", "seed", "steps", self._metric_label()], rows, (2, 3, 4))

    def _summary(self) -> str:
        return f"Each run's last {_MEANINGS[self.groups[0].metric]}, with the mean, range and interval over seeds."

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from (f"Runs of {self.game}", self._summary(), "", self._table())
        if self.notes:
            yield from ("", *self.notes)

    def _plot(self) -> bytes:
        panels = []
        for metric in METRICS:
            lines = []
            for group in self.groups[:MOST_LINES]:
                curve = group.curves.get(metric)
                if curve:
                    lines.append(Line(group.name, curve.steps, curve.mean, by_seed=curve.by_seed))
            if lines:
                is_loss = metric != MEAN_RETURN
                panels.append(Panel(metric.replace("_", " "), is_loss, lines))
        return curves(f"{self.game}: the mean over seeds, and a thin line for each seed", panels)

    def _csv(self) -> str:
        rows: list[list[object]] = []
        for group in self.groups:
            ci95 = group.ci95 or ("", "")
            rows.append([group.name, len(group.seeds), group.metric, group.mean, *ci95])
        return as_csv(["group", "seeds", "metric", "mean", "ci95_low", "ci95_high"], rows)

    def _page(self, png: bytes) -> str:
        caption = "A curve covers the steps that all of its seeds have."
        if len(self.groups) > MOST_LINES:
            caption += f" The best {MOST_LINES} groups are drawn."
        sections: list[Section] = [self._summary(), self._table(), *self.notes]
        sections += [Heading("Curves"), Image(png, "Each group's learning curves", caption)]
        sections += [Heading("Runs"), self._table_of_runs()]
        sections += [Heading("Settings that all share"), settings_as_text(self.shared, ", ")]
        return page(f"Comparison: {self.game}", sections)

    def _contents(self) -> list[str | bytes]:
        png = self._plot()
        return [self._csv(), as_json(self, format_version=1), png, self._page(png)]


def _shared_metrics(runs: list[StoredRun]) -> list[str]:
    return [metric for metric in METRICS if all(metric in run.curves for run in runs)]


def _group(settings: dict[str, Any], runs: list[StoredRun], metric: str) -> Group:
    last_points = np.array([run.curves[metric][:, -1] for run in runs])
    steps, values = last_points.T
    mean_curves = {}
    for name in _shared_metrics(runs):
        mean_curves[name] = mean_curve([run.curves[name] for run in runs])
    return Group(
        name=settings_as_text(settings) or runs[0].pooling_key.get("name", "all runs"),
        settings=settings,
        seeds=[run.seed for run in runs],
        metric=metric,
        mean=float(values.mean()),
        ci95=interval(values) if len(runs) > 1 else None,
        values=values.tolist(),
        steps=steps.astype(int).tolist(),
        runs=[str(run.folder) for run in runs],
        curves=mean_curves,
    )


def _notes(runs: list[StoredRun], groups: list[Group]) -> Iterator[str]:
    measured = [run for run in runs if run.curves]
    if any(group.ci95 is None for group in groups):
        yield "A group with one seed has no interval: add runs with other seeds."
    opponents = {run.evaluation_opponents for run in measured}
    if groups[0].metric == MEAN_RETURN and len(opponents) > 1:
        yield "These returns are against different opponents. `throwdown tournament` gives the agents the same ones."
    for group in groups:
        if max(group.steps) > _UNEVEN * min(group.steps):
            yield f"The runs of {group.name} end at very different steps, so their mean mixes short and long ones."
    unfinished = [str(run.folder) for run in measured if not run.pooling_key["finished"]]
    if unfinished:
        yield f"Not finished, and so not grouped with finished runs: {', '.join(unfinished)}"
    left_out = [str(run.folder) for run in runs if not run.curves]
    if left_out:
        yield f"Left out, since they have no measurement yet: {', '.join(left_out)}"
    built_in = [str(run.folder) for run in measured if run.recording and run.recording.built_in]
    if built_in:
        yield f"These runs handed in a built-in agent: {', '.join(built_in)}"


def _shared_settings(all_settings: list[dict[str, Any]]) -> dict[str, Any]:
    shared = {}
    for name, value in all_settings[0].items():
        if all((name, value) in settings.items() for settings in all_settings):
            shared[name] = value
    return shared


def _comparison(found: list[StoredRun]) -> Comparison:
    first = found[0]
    for other in found:
        if other.game != first.game:
            raise InputError(
                f"runs of different games cannot be compared: {first.folder} plays {first.game.name}, "
                f"and {other.folder} plays {other.game.name}"
            )
    runs = [run for run in found if run.curves]
    if not runs:
        raise InputError(f"there is nothing to compare: {first.folder} has no measurement yet")
    metrics = _shared_metrics(runs)
    if not metrics:
        raise InputError(f"there is nothing to compare: none of {', '.join(METRICS)} is measured in every run")
    # A run that exploits its opponents is judged by its return, if all runs have one.
    strictest = metrics[0]
    loosest = metrics[-1]
    metric = strictest if all(run.seeks_perfect_play for run in runs) else loosest

    pools, notes = pool_runs(runs)
    all_settings = [pool.pooling_key for pool in pools]
    differing = settings_that_differ(all_settings)
    groups = [_group(settings, pool.runs, metric) for settings, pool in zip(differing, pools, strict=True)]
    groups.sort(key=lambda group: group.mean, reverse=metric == MEAN_RETURN)
    notes += _notes(found, groups)
    return Comparison(first.game.name, groups, _shared_settings(all_settings), notes)


def compare(runs: Runs, out: str | os.PathLike[str] | None = None) -> Comparison:
    """Group training runs by what differs in their settings, and give each group's mean over its seeds.

    Args:
        runs: A list of run folders, or of what `train` returns. A folder that is no run stands for all the runs in
            it, down to three levels.
        out: A folder for a self-contained `report.html`, with `curves.png`, `groups.csv` and `comparison.json`
            beside it. It is made if need be.

    Returns:
        The groups, the best first, with their final figures and their curves.

    Raises:
        InputError: A folder holds no run or a damaged one, the runs are of different games, or `out` holds one of
            these files. Nothing is overwritten.
    """
    if out is not None:
        require_writable(user_path(out), Comparison)
    result = _comparison(read_runs(find_runs(runs)))
    if out is not None:
        write_report(result, out)
    return result
