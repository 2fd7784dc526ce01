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
from throwdown_env.evaluation.measures import METRICS
from throwdown_env.experiments.recording import RECORDING, Identity, Recording
from throwdown_env.experiments.suites import FIRST_TUNING_SEED
from throwdown_env.support.files import user_path
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import RunFolder

FUNCTION = "function"
CODE = "code of "  # It begins the name of each setting that is a digest of the user's code.
_NOT_RECORDED = "not recorded"
_USUAL_LEVELS = 3  # of folders searched below the one that is named
# The settings that we give a recorded run. A key of its config that has such a name gets a prefix.
_OWN_SETTINGS = ("name", "steps", "finished", "folder", "task", "seeds", FUNCTION)
_NO_SETTINGS = ("game", "settings", "seed", "recipe", "own_network", "network_digest")
_FOLLOW_FROM_OTHERS = ("name", "recurrent")


class StoredRun(NamedTuple):
    """A run of `train` or of a recorder.

    Attributes:
        folder: Where it lies.
        game: What it plays.
        seed: The run's.
        settings: All that tells it from a run of another algorithm. Runs are pooled only if these are equal.
        evaluation_opponents: Whom its return is measured against.
        seeks_perfect_play: If false, it is trained to exploit its opponents.
        curves: For each metric that it has, (2, points): the steps and the values.
        recording: Its `recording.json`, or `None` for a run of `train`.
    """

    folder: Path
    game: Game
    seed: int
    settings: dict[str, Any]
    evaluation_opponents: frozenset[str]
    seeks_perfect_play: bool
    curves: dict[str, np.ndarray]
    recording: Recording | None = None


def _runs_below(folder: Path, levels: int) -> Iterator[Path]:
    if RunFolder(folder).record.is_file() or (folder / RECORDING).is_file():
        yield folder
    elif levels:
        for child in sorted(each for each in folder.iterdir() if each.is_dir() and each.name[0] != "."):
            yield from _runs_below(child, levels - 1)


def _runs_named_by(run: Any, levels: int) -> list[Path]:
    if isinstance(run, list | tuple):
        return find_runs(run, levels)
    name = getattr(run, "folder", run)
    if not isinstance(name, str | os.PathLike):
        raise InputTypeError(f"a run is a folder, or what train returns, not a {type(run).__name__}")
    folder = user_path(name)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: name the folders of runs")
    inside = list(_runs_below(folder, levels))
    if not inside:
        raise InputError(f"there is no run in {folder}: a run's folder has a run.json or a {RECORDING}")
    return inside


def find_runs(runs: Any, levels: int = _USUAL_LEVELS) -> list[Path]:
    """List each run's folder once. A folder that is no run stands for all the runs in it, down to so many levels."""
    is_several = isinstance(runs, Iterable) and not isinstance(runs, str)
    found: dict[Path, Path] = {}
    for run in runs if is_several else [runs]:
        for folder in _runs_named_by(run, levels):
            found.setdefault(folder.resolve(), folder)
    if not found:
        raise InputError("name at least one run")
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


def _without_seed(config: Any) -> Any:
    """Drop every key called `seed`, as `vars(args)` has one: runs that differ in it are seeds of one algorithm."""
    if not isinstance(config, dict):
        return config
    return {key: _without_seed(value) for key, value in config.items() if key != "seed"}


def _as_settings(config: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for key, value in config.items():
        is_taken = key in _OWN_SETTINGS or key.startswith(CODE)
        settings[f"config.{key}" if is_taken else key] = value
    return settings


def _code_settings(identity: Identity | None) -> dict[str, Any]:
    if identity is None:
        return {FUNCTION: _NOT_RECORDED}
    return {FUNCTION: identity.function} | {CODE + part: digest for part, digest in identity.code.items()}


def identity_settings(identity: Identity | None) -> dict[str, Any]:
    """Flatten what a benchmark's run says of its algorithm, which is the same on all tasks."""
    return _as_settings(_without_seed(identity.settings) if identity else {}) | _code_settings(identity)


def stored_run(folder: Path, recording: Recording) -> StoredRun:
    """Make the `StoredRun` of a recording."""
    config = _without_seed(recording.config)
    settings = _as_settings(config)
    settings |= {"name": recording.name, "steps": recording.budget, "finished": recording.is_complete}
    if recording.suite:
        purpose = "tuning" if recording.seed >= FIRST_TUNING_SEED else "reported"
        settings |= {"task": recording.task, "seeds": purpose} | _code_settings(recording.algorithm)
    for key, value in _without_seed(recording.algorithm.settings).items() if recording.algorithm else ():
        if key not in config or config[key] != value:  # The run has changed its config.
            settings[f"{key} as given"] = value

    rows = recording.measurements
    curves = {}
    for metric in (*METRICS, recording.metric):
        if rows and all(metric in row for row in rows):
            curves[metric] = np.array([[row["steps"] for row in rows], [row[metric] for row in rows]])
    try:
        game = resolve_game(recording.game)
    except InputError as error:
        raise InputError(f"{folder / RECORDING} names a game that this release lacks: {error}") from None
    opponents = frozenset(game.usual_opponents if game.n_seats > 1 else ())
    return StoredRun(folder, game, recording.seed, settings, opponents, True, curves, recording)


def _read_run(path: Path) -> StoredRun:
    if (path / RECORDING).is_file():
        return stored_run(path, Recording.read(path))
    # The config fills in what an earlier release did not store, so that its runs group with today's.
    folder = RunFolder(path)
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
