"""Runs side by side, grouped by what differs in their settings."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from throwdown_env.errors import InputError
from throwdown_env.experiments.stored_runs import METRICS, StoredRun, find_runs, read_runs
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
from throwdown_env.support.display import Block, Table, as_csv, signed
from throwdown_env.support.files import user_path
from throwdown_env.support.statistics import Interval, interval

_UNEVEN = 1.25
_MEANINGS = {
    "exploitability": "exploitability (perfect play has 0)",
    "regret": "regret a game (perfect play has 0)",
    "mean_return": "mean return (higher is better)",
}


@dataclass(frozen=True)
class Curve:
    """One metric's mean over a group's seeds, at each step where one was measured and all had begun and not ended.

    Attributes:
        steps: The learner steps. Between two of its measurements, a run's value lies on a straight line.
        mean: The mean at each.
        ci95: Student's 95% interval over seeds at each, or `None` with one seed.
    """

    steps: list[int]
    mean: list[float]
    ci95: list[Interval] | None


@dataclass(frozen=True)
class Group:
    """The runs that differ only in their seed.

    Attributes:
        name: The settings that tell it from the other groups, as text.
        settings: The same as a dict.
        seeds: The seed of each run.
        metric: `"exploitability"`, `"regret"` or `"mean_return"`: the first of these that all compared runs have.
            If one is trained only against imperfect opponents, it is the return.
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
        return signed(value) if self.metric == "mean_return" else f"{value:.4f}"


@dataclass(frozen=True)
class Comparison(Reportable):
    """Training runs of one game, side by side.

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

    def _table(self) -> Table:
        rows = [
            [
                group.name,
                len(group.seeds),
                " to ".join(f"{steps:,}" for steps in sorted({min(group.steps), max(group.steps)})),
                group._figure(group.mean),
                " to ".join(map(group._figure, group.ci95)) if group.ci95 else "none",
            ]
            for group in self.groups
        ]
        metric = self.groups[0].metric.replace("_", " ")
        return Table(["group", "seeds", "steps", metric, "95% interval"], rows, (1, 2, 3, 4))

    def _summary(self) -> str:
        return f"Each run's last {_MEANINGS[self.groups[0].metric]}, with mean and interval over seeds."

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from (f"Runs of {self.game}", self._summary(), "", self._table())
        if self.notes:
            yield from ("", *self.notes)

    _FILES = ("groups.csv", "comparison.json", "curves.png", PAGE)

    def _plot(self) -> bytes:
        panels = []
        for metric in METRICS:
            drawn = [(group.name, group.curves.get(metric)) for group in self.groups[:MOST_LINES]]
            if lines := [Line(name, curve.steps, curve.mean, curve.ci95) for name, curve in drawn if curve]:
                panels.append(Panel(metric.replace("_", " "), metric != "mean_return", lines))
        return curves(f"{self.game}: mean over seeds, with 95% interval", panels)

    def _contents(self) -> list[str | bytes]:
        png, metric = self._plot(), self.groups[0].metric.replace("_", " ")
        runs = [
            [run, group.name, seed, f"{steps:,}", group._figure(value)]
            for group in self.groups
            for run, seed, steps, value in zip(group.runs, group.seeds, group.steps, group.values, strict=True)
        ]
        method = "A curve covers the steps that all of its seeds have. Intervals are Student's, over seeds."
        method += f" The best {MOST_LINES} groups are drawn." * (len(self.groups) > MOST_LINES)
        sections: list[Section] = [self._summary(), self._table(), *self.notes]
        sections += [Heading("Curves"), Image(png, "Each group's learning curves", method)]
        sections += [Heading("Runs"), Table(["run", "group", "seed", "steps", metric], runs, (2, 3, 4))]
        shared = ", ".join(f"{name}={setting_text(value)}" for name, value in self.shared.items())
        sections += [Heading("Settings that all share"), shared]
        rows: list[list[object]] = [
            [each.name, len(each.seeds), each.metric, each.mean, *(each.ci95 or ("", ""))] for each in self.groups
        ]
        table = as_csv(["group", "seeds", "metric", "mean", "ci95_low", "ci95_high"], rows)
        return [table, as_json(self, format_version=1), png, page(f"Comparison: {self.game}", sections)]


def setting_text(value: Any) -> str:
    """As for `--set`: a schedule is a pair of floats, and layers are whole numbers."""
    if isinstance(value, list):
        is_schedule = len(value) == 2 and any(isinstance(each, float) for each in value)
        texts = list(map(setting_text, value))
        return ":".join(dict.fromkeys(texts)) if is_schedule else ",".join(texts) or "none"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _split(runs: list[StoredRun], key: Callable[[StoredRun], Any]) -> list[list[StoredRun]]:
    groups: dict[Any, list[StoredRun]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def _repeats_a_seed(runs: list[StoredRun]) -> bool:
    return len({run.seed for run in runs}) < len(runs)


def _grouped(runs: list[StoredRun]) -> Iterator[tuple[dict[str, Any], list[StoredRun]]]:
    """A seed that comes twice is no second sample. What differs is then unrecorded, so folders name the groups."""
    for alike in _split(runs, lambda run: json.dumps(run.settings, sort_keys=True)):
        settings = alike[0].settings
        if not _repeats_a_seed(alike):
            yield settings, alike
            continue
        for siblings in _split(alike, lambda run: run.folder.parent):
            if _repeats_a_seed(siblings):
                yield from ((settings | {"folder": str(run.folder)}, [run]) for run in siblings)
            else:
                folder = siblings[0].folder.parent if len(siblings) > 1 else siblings[0].folder
                yield settings | {"folder": str(folder)}, siblings


def mean_curve(runs: list[np.ndarray]) -> Curve:
    steps = np.unique(np.concatenate([each[0] for each in runs]))
    steps = steps[(steps >= max(each[0, 0] for each in runs)) & (steps <= min(each[0, -1] for each in runs))]
    values = np.array([np.interp(steps, *each) for each in runs])
    intervals = [interval(each) for each in values.T] if len(runs) > 1 else None
    return Curve(steps.astype(int).tolist(), values.mean(0).tolist(), intervals)


def _metrics_of(runs: list[StoredRun]) -> list[str]:
    return [metric for metric in METRICS if all(metric in run.curves for run in runs)]


def _group(settings: dict[str, Any], runs: list[StoredRun], metric: str) -> Group:
    runs = sorted(runs, key=lambda run: run.seed)
    steps, values = np.array([run.curves[metric][:, -1] for run in runs]).T
    return Group(
        name=" ".join(f"{name}={setting_text(value)}" for name, value in settings.items())
        or runs[0].settings.get("name", "all runs"),
        settings=settings,
        seeds=[run.seed for run in runs],
        metric=metric,
        mean=float(values.mean()),
        ci95=interval(values) if len(runs) > 1 else None,
        values=values.tolist(),
        steps=steps.astype(int).tolist(),
        runs=[str(run.folder) for run in runs],
        curves={name: mean_curve([run.curves[name] for run in runs]) for name in _metrics_of(runs)},
    )


def _notes(runs: list[StoredRun], groups: list[Group]) -> Iterator[str]:
    measured = [run for run in runs if run.curves]
    if any(group.ci95 is None for group in groups):
        yield "A group with one seed has no interval: add runs with other seeds."
    if groups[0].metric == "mean_return" and len({run.evaluation_opponents for run in measured}) > 1:
        yield "These returns are against different opponents. `throwdown tournament` gives the agents the same ones."
    for group in (group for group in groups if max(group.steps) > _UNEVEN * min(group.steps)):
        yield f"The runs of {group.name} end at very different steps, so their mean mixes short and long ones."
    if unfinished := [str(run.folder) for run in measured if not run.settings["finished"]]:
        yield f"Not finished, and so not grouped with finished runs: {', '.join(unfinished)}"
    if left_out := [str(run.folder) for run in runs if not run.curves]:
        yield f"Left out, since they have no measurement yet: {', '.join(left_out)}"


def _comparison(found: list[StoredRun]) -> Comparison:
    first, runs = found[0], [run for run in found if run.curves]
    for other in (run for run in found if run.game != first.game):
        raise InputError(
            f"runs of different games cannot be compared: {first.folder} plays {first.game.name}, "
            f"and {other.folder} plays {other.game.name}"
        )
    if not runs:
        raise InputError(f"there is nothing to compare: {first.folder} has no measurement yet")
    if not (metrics := _metrics_of(runs)):
        raise InputError(f"there is nothing to compare: none of {', '.join(METRICS)} is in every run's metrics.csv")
    metric = metrics[0 if all(run.seeks_perfect_play for run in runs) else -1]
    grouped = list(_grouped(runs))
    shared = {
        name: value
        for name, value in grouped[0][0].items()
        if all((name, value) in each.items() for each, _ in grouped)
    }
    # A setting that only one kind of run has tells groups apart only if those differ in it.
    differing = {
        name for one, _ in grouped for other, _ in grouped for name in one if one[name] != other.get(name, one[name])
    }
    differing |= {
        name
        for each, _ in grouped
        for name in each
        if name not in shared and ("name" not in differing or name == "folder")
    }
    groups = [
        _group({name: value for name, value in settings.items() if name in differing}, members, metric)
        for settings, members in grouped
    ]
    groups.sort(key=lambda group: -group.mean if group.metric == "mean_return" else group.mean)
    return Comparison(first.game.name, groups, shared, list(_notes(found, groups)))


def compare(runs: Any, out: str | os.PathLike[str] | None = None) -> Comparison:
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
