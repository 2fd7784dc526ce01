"""This finds runs on disk, and reads their settings and curves. It runs none of their code."""

import csv
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.evaluation.measures import MEAN_RETURN, METRICS
from throwdown_env.experiments.recording import RECORDING, Identity, Recording
from throwdown_env.experiments.suites import FIRST_TUNING_SEED
from throwdown_env.support.files import user_path
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import Checkpoint, RunFolder

FUNCTION = "function"
CODE = "code of "  # It begins the name of each setting that is a digest of the user's code.
_NOT_RECORDED = "not recorded"
_USUAL_LEVELS = 3  # of folders searched below the one that is named
# The settings that we give a recorded run. A key of its config that has such a name gets a prefix.
_OWN_SETTINGS = ("name", "steps", "finished", "folder", "task", "seeds", FUNCTION)
# The pooling key of a run of `train` leaves these out.
_LEFT_OUT_OF_CONFIG = ("game", "settings", "seed", "recipe", "own_network", "network_digest")
_LEFT_OUT_OF_RECIPE = ("name", "recurrent")  # They follow from its other fields.


class _HasFolder(Protocol):
    @property
    def folder(self) -> str | os.PathLike[str]: ...


Run = str | os.PathLike[str] | _HasFolder  # a folder, or what `train` returns
Runs = Run | Iterable[Run]


class StoredRun(NamedTuple):
    """This is a run of `train` or of a recorder, as its folder shows it.

    Attributes:
        folder: Where it lies.
        game: What it plays.
        seed: The run's.
        pooling_key: All that tells it from a run of another algorithm. Runs are pooled only if these are equal.
        evaluation_opponents: Whom its return is measured against.
        seeks_perfect_play: If false, it is trained to exploit its opponents.
        curves: For each metric that it has, (2, points): the steps and the values.
        recording: Its `recording.json`, or `None` for a run of `train`.
    """

    folder: Path
    game: Game
    seed: int
    pooling_key: dict[str, Any]
    evaluation_opponents: frozenset[str]
    seeks_perfect_play: bool
    curves: dict[str, np.ndarray]
    recording: Recording | None = None


def _runs_below(folder: Path, levels: int) -> Iterator[Path]:
    if RunFolder(folder).record.is_file() or (folder / RECORDING).is_file():
        yield folder
    elif levels > 0:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from _runs_below(child, levels - 1)


def _runs_named_by(run: object, levels: int) -> list[Path]:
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


def find_runs(runs: Runs, levels: int = _USUAL_LEVELS) -> list[Path]:
    """List each run's folder once. A folder that is no run stands for all the runs in it, down to so many levels."""
    named: Iterable[object] = [runs]
    if isinstance(runs, Iterable) and not isinstance(runs, str):
        named = runs
    found: dict[Path, Path] = {}  # by where each really lies
    for run in named:
        for folder in _runs_named_by(run, levels):
            found.setdefault(folder.resolve(), folder)
    if not found:
        raise InputError("name at least one run")
    return list(found.values())


def _curve(rows: list[dict[str, str]], metric: str) -> np.ndarray:
    """Return a metric's finite values as (2, points), in the order of their steps. Of equal steps, the last counts."""
    value_by_steps = {}
    for row in rows:
        if row.get(metric, "") != "":
            steps = int(float(row["steps"]))
            value_by_steps[steps] = float(row[metric])
    points = [(steps, value) for steps, value in value_by_steps.items() if math.isfinite(value)]
    return np.array(sorted(points)).T


def _read_curves(path: Path) -> dict[str, np.ndarray]:
    """Read a `metrics.csv`, and return the curve of each metric that has a measurement."""
    if not path.exists():
        return {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if any(row.values())]
        curves = {metric: _curve(rows, metric) for metric in METRICS}
        if rows and MEAN_RETURN not in rows[0]:
            raise KeyError(MEAN_RETURN)
    except (ValueError, KeyError, TypeError, OverflowError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from None
    return {metric: curve for metric, curve in curves.items() if curve.size}


class _OwnNetwork(NamedTuple):
    """This stands for a user's network in a run's settings, until all runs are read and it can be named."""

    label: str
    digest: str


def _network_digest(folder: RunFolder, config: Config) -> str:
    """Return what tells a user's network from others.

    The config in the checkpoint is the one to ask, since the code may have changed at a resumption. An earlier release
    left only the weights' shapes.
    """
    try:
        latest_config, checkpoint = folder.load()
    except InputError:
        return config.network_digest or "unknown"
    if latest_config.network_digest:
        return latest_config.network_digest
    shapes = [(name, tensor.shape) for name, tensor in checkpoint.tensors.items() if name.startswith("weights.")]
    checksum = zlib.crc32(repr(sorted(shapes)).encode())
    return f"{checksum:08x}"


def _name_own_networks(runs: list[StoredRun]) -> None:
    """Give users' networks that are the same one name, and those that differ different ones."""
    with_own_network = [run for run in runs if isinstance(run.pooling_key.get("network"), _OwnNetwork)]
    label_by_digest: dict[str, str] = {}
    for run in with_own_network:
        network = run.pooling_key["network"]
        label_by_digest.setdefault(network.digest, network.label)
    labels = list(label_by_digest.values())
    for run in with_own_network:
        digest = run.pooling_key["network"].digest
        label = label_by_digest[digest]
        is_ambiguous = labels.count(label) > 1
        run.pooling_key["network"] = f"{label} ({digest})" if is_ambiguous else label


def read_runs(paths: list[Path]) -> list[StoredRun]:
    """Read runs that are to be shown together, with names that tell them apart."""
    runs = [_read_run(path) for path in paths]
    if any("name" in run.pooling_key for run in runs):  # Only a recorded run has a name of its own.
        for run in runs:
            run.pooling_key.setdefault("name", "throwdown train")
    _name_own_networks(runs)
    return runs


def _without_seed(config: Any) -> Any:
    """Drop every key called `seed`, as `vars(args)` has one: runs that differ in it are seeds of one algorithm."""
    if not isinstance(config, dict):
        return config
    return {key: _without_seed(value) for key, value in config.items() if key != "seed"}


def _as_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return a user's config with a prefix on each key that we use ourselves."""
    settings = {}
    for key, value in config.items():
        is_taken = key in _OWN_SETTINGS or key.startswith(CODE)
        name = f"config.{key}" if is_taken else key
        settings[name] = value
    return settings


def _code_settings(identity: Identity | None) -> dict[str, Any]:
    if identity is None:
        return {FUNCTION: _NOT_RECORDED}
    return {FUNCTION: identity.function} | {CODE + part: digest for part, digest in identity.code.items()}


def identity_settings(identity: Identity | None) -> dict[str, Any]:
    """Flatten what a benchmark's run says of its algorithm, which is the same on all tasks."""
    keywords = _without_seed(identity.settings) if identity else {}
    return _as_settings(keywords) | _code_settings(identity)


def _recorded_settings(recording: Recording) -> dict[str, Any]:
    config = _without_seed(recording.config)
    settings = _as_settings(config)
    settings["name"] = recording.name
    settings["steps"] = recording.budget
    settings["finished"] = recording.is_complete
    if recording.suite:
        settings["task"] = recording.task
        settings["seeds"] = "tuning" if recording.seed >= FIRST_TUNING_SEED else "reported"
        settings |= _code_settings(recording.algorithm)
    if recording.algorithm:
        for key, value in _without_seed(recording.algorithm.settings).items():
            if key not in config or config[key] != value:  # The run has changed its config.
                settings[f"{key} as given"] = value
    return settings


def _recorded_curves(recording: Recording) -> dict[str, np.ndarray]:
    rows = recording.measurements
    steps = [row["steps"] for row in rows]
    curves = {}
    for metric in (*METRICS, recording.metric):
        if rows and all(metric in row for row in rows):
            values = [row[metric] for row in rows]
            curves[metric] = np.array([steps, values])
    return curves


def stored_run(folder: Path, recording: Recording) -> StoredRun:
    """Give a recording its game, its pooling key and its curves."""
    try:
        game = resolve_game(recording.game)
    except InputError as error:
        raise InputError(f"{folder / RECORDING} names a game that this release lacks: {error}") from None
    opponents = game.usual_opponents if game.n_seats > 1 else ()
    return StoredRun(
        folder=folder,
        game=game,
        seed=recording.seed,
        pooling_key=_recorded_settings(recording),
        evaluation_opponents=frozenset(opponents),
        seeks_perfect_play=True,
        curves=_recorded_curves(recording),
        recording=recording,
    )


def _training_settings(folder: RunFolder, config: Config, budget: Checkpoint) -> dict[str, Any]:
    # The config fills in what an earlier release did not store, so that its runs group with today's.
    stored = config.as_json()
    settings = {name: value for name, value in stored.items() if name not in _LEFT_OUT_OF_CONFIG}
    settings |= {name: value for name, value in stored["recipe"].items() if name not in _LEFT_OUT_OF_RECIPE}
    if config.own_network:  # Its sizes are in its code.
        settings.pop("hidden", None)
        settings.pop("critic", None)
        settings["network"] = _OwnNetwork(config.own_network, _network_digest(folder, config))
    settings["steps"] = budget.step_limit
    settings["seconds"] = budget.time_limit
    settings["opponents"] = sorted(map(str, config.opponents))
    settings["finished"] = not folder.incomplete.exists()
    # JSON has only lists, and so have the settings of a recorded run.
    return {name: list(value) if type(value) is tuple else value for name, value in settings.items()}


def _read_run(path: Path) -> StoredRun:
    if (path / RECORDING).is_file():
        return stored_run(path, Recording.read(path))
    folder = RunFolder(path)
    config, budget = folder.read_record()
    opponents = frozenset(config.evaluation_opponents)
    return StoredRun(
        folder=path,
        game=config.game,
        seed=config.seed,
        pooling_key=_training_settings(folder, config, budget),
        evaluation_opponents=opponents,
        seeks_perfect_play=config.self_play or opponents <= {"optimal"},
        curves=_read_curves(folder.metrics),
    )
