"""Finding runs, and reading their settings and curves. It runs no code."""

import csv
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.experiments.recorder import COMPLETE, RECORDING, read_recording
from throwdown_env.support.files import user_path
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import RunFolder

METRICS = ("exploitability", "regret", "mean_return")  # The first that all runs have ranks them.
_MOST_LEVELS = 3  # of folders searched below the one that is named
_NO_SETTINGS = ("game", "settings", "seed", "recipe", "own_network", "network_digest")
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
    if RunFolder(folder).record.is_file() or (folder / RECORDING).is_file():
        yield folder
    elif levels:
        for child in sorted(each for each in folder.iterdir() if each.is_dir() and each.name[0] != "."):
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
            raise InputError(f"there is no run in {folder}: a run's folder has a run.json or a {RECORDING}")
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


class _OwnNetwork(NamedTuple):
    label: str
    digest: str


def _network_digest(folder: RunFolder, config: Config) -> str:
    """The checkpoint knows whether the code changed at a resumption. An earlier release left only the shapes."""
    with suppress(InputError):
        latest, checkpoint = folder.load()
        shapes = sorted((name, each.shape) for name, each in checkpoint.tensors.items() if name.startswith("weights."))
        return latest.network_digest or f"{zlib.crc32(repr(shapes).encode()):08x}"
    return config.network_digest or "unknown"


def read_runs(paths: list[Path]) -> list[StoredRun]:
    """Users' networks that are the same get one name, and those that differ get different ones."""
    runs, labels = list(map(_read_run, paths)), dict[str, str]()
    for run in runs if any("name" in run.settings for run in runs) else ():
        run.settings.setdefault("name", "throwdown train")
    for run in runs:
        if isinstance(network := run.settings.get("network"), _OwnNetwork):
            labels.setdefault(network.digest, network.label)
    for run in runs:
        if isinstance(network := run.settings.get("network"), _OwnNetwork):
            is_shared = list(labels.values()).count(label := labels[network.digest]) > 1
            run.settings["network"] = f"{label} ({network.digest})" if is_shared else label
    return runs


def _read_run(path: Path) -> StoredRun:
    """The config fills in what an earlier release did not store, so that its runs group with today's."""
    folder = RunFolder(path)
    if (path / RECORDING).is_file():
        recording = read_recording(path)
        game, is_complete = resolve_game(recording["game"]), recording["status"] == COMPLETE
        settings = recording["config"] | {
            "name": recording["name"],
            "steps": recording["budget"],
            "finished": is_complete,
        }
        opponents = frozenset(game.usual_opponents if game.n_seats > 1 else ())
        return StoredRun(path, game, recording["seed"], settings, opponents, True, _curves(folder.metrics))
    config, budget = folder.read_record()
    stored = config.as_json()
    settings = {name: value for name, value in stored.items() if name not in _NO_SETTINGS}
    settings |= {name: value for name, value in stored["recipe"].items() if name not in _FOLLOW_FROM_OTHERS}
    if config.own_network:  # Its sizes are in its code.
        settings = {name: value for name, value in settings.items() if name not in ("hidden", "critic")}
        settings["network"] = _OwnNetwork(config.own_network, _network_digest(folder, config))
    settings |= {"steps": budget.step_limit, "seconds": budget.time_limit}
    settings |= {"opponents": sorted(map(str, config.opponents)), "finished": not folder.incomplete.exists()}
    settings = {name: list(value) if type(value) is tuple else value for name, value in settings.items()}
    opponents = frozenset(config.evaluation_opponents)
    seeks_perfect_play = config.self_play or opponents <= {"optimal"}
    return StoredRun(path, config.game, config.seed, settings, opponents, seeks_perfect_play, _curves(folder.metrics))
