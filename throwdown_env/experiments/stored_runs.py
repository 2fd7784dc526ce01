"""Finding runs, and reading their settings and curves. It loads no weights and no code."""

import csv
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.files import user_path
from throwdown_env.training.run_folder import RunFolder

METRICS = ("exploitability", "regret", "mean_return")  # The first that all runs have ranks them.
_MOST_LEVELS = 3  # of folders searched below the one that is named
_NO_SETTINGS = ("game", "settings", "seed", "recipe", "own_network")
_FOLLOW_FROM_OTHERS = ("name", "recurrent")


class StoredRun(NamedTuple):
    folder: Path
    game: Game
    seed: int
    settings: dict[str, Any]
    evaluation_opponents: frozenset[str]
    seeks_perfect_play: bool  # If not, it is trained to exploit its opponents.
    curves: dict[str, np.ndarray]  # for each metric that it has, (2, points): the steps and the values


def _runs_below(folder: Path, levels: int) -> Iterator[Path]:
    if RunFolder(folder).record.is_file():
        yield folder
    elif levels:
        for child in sorted(each for each in folder.iterdir() if each.is_dir()):
            yield from _runs_below(child, levels - 1)


def find_runs(runs: Any) -> list[Path]:
    """Each run once. A folder that is no run stands for all the runs in it."""
    found: dict[Path, Path] = {}
    for run in runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]:
        if isinstance(run, list | tuple):
            inside = find_runs(run)
        elif not isinstance(name := getattr(run, "folder", run), str | os.PathLike):
            raise InputTypeError(f"a run is a folder, or what train returns, not a {type(run).__name__}")
        elif not (folder := user_path(name)).is_dir():
            raise InputError(f"{folder} is not a folder: name the folders of runs")
        elif not (inside := list(_runs_below(folder, _MOST_LEVELS))):
            raise InputError(f"there is no run in {folder}: a run's folder has a run.json")
        for each in inside:
            found.setdefault(each.resolve(), each)
    if not found:
        raise InputError("compare needs at least one run")
    return list(found.values())


def _curves(path: Path) -> dict[str, np.ndarray]:
    if not path.exists():
        return {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if any(row.values())]
        points = {
            metric: {int(float(row["steps"])): float(row[metric]) for row in rows if row.get(metric, "") != ""}
            for metric in METRICS
        }
        if rows and "mean_return" not in rows[0]:
            raise KeyError("mean_return")
    except (ValueError, KeyError, TypeError, OverflowError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from None
    measured = {name: sorted(each for each in points[name].items() if math.isfinite(each[1])) for name in METRICS}
    return {name: np.array(each).T for name, each in measured.items() if each}


def read_run(path: Path) -> StoredRun:
    """The plan fills in what an earlier release did not store, so that its runs group with today's."""
    folder = RunFolder(path)
    plan, budget = folder.read_record()
    stored = plan.as_json()
    settings = {name: value for name, value in stored.items() if name not in _NO_SETTINGS}
    settings |= {name: value for name, value in stored["recipe"].items() if name not in _FOLLOW_FROM_OTHERS}
    if plan.own_network:  # Its sizes are in its code.
        settings = {name: value for name, value in settings.items() if name not in ("hidden", "critic")}
        settings["network"] = plan.own_network
    settings |= {"steps": budget.step_limit, "seconds": budget.time_limit}
    settings |= {"opponents": sorted(map(str, plan.opponents)), "finished": not folder.incomplete.exists()}
    settings = {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()}
    opponents = frozenset(plan.evaluation_opponents)
    seeks_perfect_play = plan.self_play or opponents <= {"optimal"}
    return StoredRun(path, plan.game, plan.seed, settings, opponents, seeks_perfect_play, _curves(folder.metrics))
