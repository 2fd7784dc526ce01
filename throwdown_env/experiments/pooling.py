"""Runs are pooled here as the seeds of one algorithm, both for `compare` and for a benchmark's tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.experiments.stored_runs import CODE, FUNCTION, StoredRun
from throwdown_env.support.display import listed
from throwdown_env.support.sources import short_digest
from throwdown_env.support.statistics import Interval, interval

Settings = dict[str, Any]
_LONGEST_VALUE = 120  # characters
_SCHEDULES = ("learning_rate", "entropy")  # In a recipe, each is a pair: its value at the start, and at the end.


@dataclass(frozen=True)
class Curve:
    """A curve is one metric's mean over a group's seeds.

    Its steps are those at which any of the runs was measured, within the range that all of them cover.

    Attributes:
        steps: As the runs count them: the learner's moves for `train`, and the moves of all seats for a `Recorder`.
            Between two of its measurements, a run's value lies on a straight line.
        mean: The mean at each.
        ci95: Student's 95% interval over seeds at each, or `None` with one seed.
        by_seed: For each seed in order, its value at each.
    """

    steps: list[int]
    mean: list[float]
    ci95: list[Interval] | None
    by_seed: list[list[float]]


def mean_curve(curves: list[np.ndarray]) -> Curve:
    """Average the runs' curves, each of which is (2, points): the steps and the values."""
    all_steps = np.unique(np.concatenate([steps for steps, _ in curves]))
    first_step = max(steps[0] for steps, _ in curves)
    last_step = min(steps[-1] for steps, _ in curves)
    covered = all_steps[(all_steps >= first_step) & (all_steps <= last_step)]
    by_seed = np.array([np.interp(covered, steps, values) for steps, values in curves])
    intervals = [interval(at_one_step) for at_one_step in by_seed.T] if len(curves) > 1 else None
    return Curve(covered.astype(int).tolist(), by_seed.mean(0).tolist(), intervals, by_seed.tolist())


class Pool(NamedTuple):
    """A pool has runs that differ in their seed alone, in the order of their seeds."""

    pooling_key: Settings
    runs: list[StoredRun]


def _split(runs: list[StoredRun], key: Callable[[StoredRun], object]) -> list[list[StoredRun]]:
    """Group the runs whose keys are equal. A key need not be hashable."""
    keys: list[object] = []
    groups: list[list[StoredRun]] = []
    for run in runs:
        key_of_run = key(run)
        if key_of_run not in keys:
            keys.append(key_of_run)
            groups.append([])
        groups[keys.index(key_of_run)].append(run)
    return groups


def _seed_and_last_figures(run: StoredRun) -> tuple[int, dict[str, list[float]]]:
    return run.seed, {metric: curve[:, -1].tolist() for metric, curve in run.curves.items()}


def _repeats_a_seed(runs: list[StoredRun]) -> bool:
    return len({run.seed for run in runs}) < len(runs)


def _pools_by_folder(runs: list[StoredRun]) -> list[Pool]:
    """Split runs among which one key and seed gave different figures. The cause is unknown, so folders must tell."""
    pools = []
    for siblings in _split(runs, lambda run: run.folder.parent):
        if len(siblings) == 1 or _repeats_a_seed(siblings):
            pools += [Pool(run.pooling_key | {"folder": str(run.folder)}, [run]) for run in siblings]
        else:
            pools.append(Pool(siblings[0].pooling_key | {"folder": str(siblings[0].folder.parent)}, siblings))
    return pools


def _folders_of(runs: list[StoredRun]) -> str:
    return listed([str(run.folder) for run in runs])


def pool_runs(runs: list[StoredRun]) -> tuple[list[Pool], list[str]]:
    """Pool the runs whose pooling keys are equal. A seed that comes twice is never a second sample.

    Returns:
        The pools, and a note for each seed that came twice.
    """
    pools = []
    notes = []
    for alike in _split(runs, lambda run: run.pooling_key):
        distinct = []
        by_seed = sorted(alike, key=lambda run: run.seed)
        for copies in _split(by_seed, _seed_and_last_figures):
            distinct.append(copies[0])
            if len(copies) > 1:
                notes.append(f"These are one run, with the same seed and figure, and count once: {_folders_of(copies)}")
        if not _repeats_a_seed(distinct):
            pools.append(Pool(alike[0].pooling_key, distinct))
            continue
        pools += _pools_by_folder(distinct)
        for repeats in _split(distinct, lambda run: run.seed):
            if len(repeats) > 1:
                notes.append(
                    f"Seed {repeats[0].seed} has different figures in {_folders_of(repeats)}, though they are recorded "
                    "alike. So the runs of that algorithm are pooled only within one folder. Leave one out to pool all."
                )
    return pools, notes


def _names_that_differ(one: Settings, other: Settings) -> list[str]:
    """Name the settings that tell two algorithms apart, but not those that follow from another entry or function."""
    is_same_name = one.get("name") == other.get("name")
    is_same_function = is_same_name and one.get(FUNCTION) == other.get(FUNCTION)
    names = []
    for name in one | other:
        if name in one and name in other:
            follows_from_function = name.startswith(CODE) and not is_same_function
            tells_apart = one[name] != other[name] and not follows_from_function
        else:  # Two functions are bound to have different keywords. A folder is there only where it has to tell.
            tells_apart = is_same_function or name == "folder"
        if tells_apart:
            names.append(name)
    return names


def _all_names_that_differ(all_settings: Sequence[Settings]) -> list[str]:
    names = []
    for one, other in combinations(all_settings, 2):
        names += _names_that_differ(one, other)
    return list(dict.fromkeys(names))


def settings_that_differ(all_settings: Sequence[Settings]) -> list[Settings]:
    """Reduce each of these to the settings that tell some two of them apart."""
    differing = set(_all_names_that_differ(all_settings))
    return [{name: value for name, value in settings.items() if name in differing} for settings in all_settings]


def differences_in_words(all_settings: Sequence[Settings]) -> str:
    """Say what tells them apart, as in "rate (0.1 and 0.2) and the code of the module helper"."""
    differences = []
    for name in _all_names_that_differ(all_settings):
        if name.startswith(CODE):
            differences.append(name.removeprefix(CODE))
            continue
        values = [
            _setting_as_text(name, settings[name]) if name in settings else "not set" for settings in all_settings
        ]
        distinct = [_shortened(value) for value in dict.fromkeys(values)]
        differences.append(f"{name} ({listed(distinct)})")
    return listed(differences)


def _setting_as_text(name: str, value: object) -> str:
    """Write a setting's value as the `--set` of `train` takes it."""
    if name in _SCHEDULES and isinstance(value, list) and len(value) == 2:
        ends = [_value_as_text(end) for end in value]
        return ":".join(dict.fromkeys(ends))  # A constant schedule is a single number.
    return _value_as_text(value)


def _value_as_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(_value_as_text(item) for item in value) or "none"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _shortened(text: str) -> str:
    """Cut a long value, such as an array. A digest of the whole keeps two of them apart."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[: _LONGEST_VALUE // 4]}... ({short_digest(text)})"


def settings_as_text(settings: Mapping[str, Any], separator: str = " ") -> str:
    """Write settings as in "rate=0.1 hidden=64,64"."""
    pairs = []
    for name, value in settings.items():
        text = _shortened(_setting_as_text(name, value))
        pairs.append(f"{name.removeprefix(CODE)}={text}")
    return separator.join(pairs)
