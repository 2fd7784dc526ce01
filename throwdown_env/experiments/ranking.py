"""This says no more than a benchmark's runs show: ranks that ties share, an overall figure, and what is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from throwdown_env.experiments.entries import Entry
from throwdown_env.experiments.suites import USUAL_SEEDS
from throwdown_env.support.display import listed
from throwdown_env.support.statistics import (
    Estimate,
    Interval,
    difference_interval,
    estimate_from_interval,
    estimate_from_sample,
    stratified_interval,
)


@dataclass(frozen=True)
class Overall:
    """This is an entry's figure over all tasks of its suite.

    An entry has one if it is complete on all of them, with neither tuning seeds nor a built-in agent.

    Attributes:
        entry: The entry's name with its variant, as in the tables.
        mean: The mean over the tasks of its figure divided by that of `random`. Perfect play has 0, and `random` 1.
        ci95: A 95% interval from a bootstrap that draws each task's seeds anew (Agarwal et al., 2021), or `None` if a
            task has one seed. With few seeds it is too narrow.
    """

    entry: str
    mean: float
    ci95: Interval | None


def _competes(entry: Entry) -> bool:
    return not (entry.failures or entry.tuning or entry.built_in)


def _estimate(entry: Entry) -> Estimate | None:
    """Say how well the entry's figure is known, or return `None` if it gets no rank."""
    if entry.mean is None or not _competes(entry) or len(entry.seeds) == 1:
        return None
    if entry.seeds:
        return estimate_from_sample(np.array(entry.values))
    return estimate_from_interval(entry.mean, entry.ci95)


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    """Sort the entries of one task, the best first and the incomplete last, and give them their ranks.

    Two are told apart if Welch's 95% interval for their difference leaves out zero.
    """
    ordered = sorted(entries, key=lambda entry: (bool(entry.failures), entry.mean or 0))
    estimates = [_estimate(entry) for entry in ordered]
    results = []
    rank = 1
    for entry, estimate in zip(ordered, estimates, strict=True):
        if estimate is None:
            results.append(entry)
            continue
        n_better = 0
        level_with = []
        for other, other_estimate in zip(ordered, estimates, strict=True):
            if other is entry or other_estimate is None:
                continue
            low, high = difference_interval(estimate, other_estimate)
            if low > 0:
                n_better += 1
            elif high >= 0:
                level_with.append(other._label)
        rank = max(rank, 1 + n_better)  # Or noisy seeds would lift an entry above those with a better mean.
        results.append(replace(entry, rank=rank, level_with=level_with))
    return results


def by_title(entries: Mapping[str, Sequence[Entry]]) -> dict[str, dict[str, Entry]]:
    """Turn each task's entries into each entry's tasks."""
    rows: dict[str, dict[str, Entry]] = {}
    for task, task_entries in entries.items():
        for entry in task_entries:
            rows.setdefault(entry._title, {})[task] = entry
    return rows


def overall_figures(entries: Mapping[str, Sequence[Entry]], random_play: Mapping[str, float]) -> list[Overall]:
    """Work out the overall figure of each entry that has one, the best first.

    Args:
        entries: By task.
        random_play: The figure of `random` on each task of the suite.
    """
    figures = []
    for title, by_task in by_title(entries).items():
        has_all_tasks = by_task.keys() == random_play.keys()
        if not has_all_tasks or not all(_competes(entry) for entry in by_task.values()):
            continue
        scaled = [np.array(by_task[task].values) / random_play[task] for task in random_play]
        mean = float(np.mean([values.mean() for values in scaled]))
        has_interval = all(len(values) > 1 for values in scaled)
        ci95 = stratified_interval(scaled) if has_interval else None
        figures.append(Overall(title, mean, ci95))
    return sorted(figures, key=lambda figure: figure.mean)


def what_entries_lack(entries: Mapping[str, Sequence[Entry]]) -> list[str]:
    """Name the tasks and seeds that each of the user's entries has no complete run for.

    An entry should have the seeds from 0 to the highest that it has on any task, and the usual three at least.
    """
    notes = []
    for title, by_task in by_title(entries).items():
        seeds = []
        for entry in by_task.values():
            seeds += [*entry.seeds, *entry.failures]
        if not seeds or any(entry.baseline or entry.tuning for entry in by_task.values()):
            continue
        wanted = range(max(USUAL_SEEDS, max(seeds) + 1))
        gaps = []
        for task in entries:
            complete = by_task[task].seeds if task in by_task else []
            missing = [str(seed) for seed in wanted if seed not in complete]
            if not complete:
                gaps.append(f"all of {task}")
            elif missing:
                noun = "seed" if len(missing) == 1 else "seeds"
                gaps.append(f"{noun} {listed(missing)} of {task}")
        if gaps:
            notes.append(f"{title} lacks {'; '.join(gaps)}.")
    return notes
