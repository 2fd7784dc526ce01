"""A run's folder. The checkpoint alone says how far the run is; the other files are written from it."""

import csv
import io
import json
import math
import platform
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from throwdown_env.core.settings import finite_number, whole_number
from throwdown_env.errors import InputError
from throwdown_env.support.files import (
    read_tensor_file,
    require_writable_folder,
    stored_json,
    write_atomically,
    write_tensor_file,
)
from throwdown_env.support.progress import warn
from throwdown_env.training.config import Config
from throwdown_env.version import __version__

FORMAT_VERSION = 3
_LIBRARIES = ("numpy", "numba", "gymnasium", "pettingzoo", "torch", "stable-baselines3", "sb3-contrib")
RETURN_COLUMNS = ("mean_return", "ci95_low", "ci95_high")
REGRET_COLUMNS = ("regret", "regret_ci95_low", "regret_ci95_high")

Metrics = list[dict[str, float]]


def _has_locks(folder: Path) -> bool:
    """Where a mount has none, filelock may time out as if the lock were held, depending on its version."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
    return True


@dataclass
class Checkpoint:
    """How far a run is. It ends when it reaches either limit."""

    steps: int = 0
    seconds: float = 0.0
    step_limit: int | None = None
    time_limit: float | None = None
    metrics: Metrics = field(default_factory=list)
    tensors: dict[str, np.ndarray] = field(default_factory=dict)

    def allow(self, steps: int | None, seconds: float | None) -> None:
        """Allow this much on top of what is spent. With neither, the limits stay."""
        if steps is not None:
            steps = whole_number("--steps", steps, 1)
        if seconds is not None and (seconds := finite_number("--seconds", seconds)) <= 0:
            raise InputError(f"--seconds must be a number above zero, not {seconds}")
        if steps is not None or seconds is not None:
            self.step_limit = None if steps is None else self.steps + steps
            self.time_limit = None if seconds is None else self.seconds + seconds

    @property
    def progress(self) -> float:
        shares = [self.steps / (self.step_limit or math.inf), self.seconds / (self.time_limit or math.inf)]
        return min(1.0, max(shares))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.agent = path / "agent.safetensors"
        self.record = path / "run.json"
        self.checkpoint = path / "checkpoint.safetensors"
        self.metrics = path / "metrics.csv"
        self.tensorboard = path / "tensorboard"
        self.curve = path / "curve.png"
        self.snapshots = path / "snapshots"
        self.incomplete = path / ".incomplete"  # there until all other files are up to date
        self._lock = path / ".lock"

    @classmethod
    def claim(cls, parent: Path, game_name: str) -> "RunFolder":
        """Make the first free one of `parent/game-1`, `parent/game-2` and so on. No two processes get the same."""
        parent.mkdir(parents=True, exist_ok=True)
        number = 1
        while True:
            path = parent / f"{game_name.partition(':')[0]}-{number}"
            with suppress(FileExistsError):
                path.mkdir()
                return cls(path)
            number += 1

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> list[int]:
        """Of the runs that `--seeds` made in this folder."""
        names = (re.fullmatch(r"seed-(0|[1-9][0-9]*)", each.parent.name) for each in self.path.glob("seed-*/run.json"))
        return sorted(int(name[1]) for name in names if name)

    @property
    def is_complete(self) -> bool:
        return self.curve.exists() and not self.incomplete.exists()

    def require_unused(self) -> None:
        if self.record.exists() or self.seeds():
            raise InputError(f"{self.path} holds an earlier run: add --resume to go on with it, or change --out")
        require_writable_folder(self.path)
        # A start that failed, as on a full disk, leaves only these.
        if set(self.path.glob("*")) - {self._lock, *self.path.glob(f".{self.record.name}.*.partial")}:
            raise InputError(f"{self.path} exists and is not an empty folder: change --out")

    def require_run(self) -> None:
        if not self.record.is_file():
            if seeds := self.seeds():
                raise InputError(f"{self.path} holds a run for each seed: add --seeds {len(seeds)}")
            raise InputError(f"there is no run to resume in {self.path}: it has no {self.record.name}")

    def create(self, config: Config, budget: Checkpoint) -> None:
        """Write `run.json`, in a folder that is `held`.

        Raises:
            InputError: Another run got here first.
        """
        versions = {"python": platform.python_version(), "throwdown-env": __version__}
        versions |= {library: version(library) for library in _LIBRARIES}
        limits = {"--steps": budget.step_limit, "--seconds": budget.time_limit}
        words = [str(word) for pair in limits.items() if pair[1] is not None for word in pair]
        record = {
            "format_version": FORMAT_VERSION,
            "command": shlex.join([*config.command(self.path), *words]),
            **config.as_json(),
            "device": config.device,
            "versions": versions,
        }
        record["first_budget"] = {"steps": budget.step_limit, "seconds": budget.time_limit}
        try:
            write_atomically(self.record, json.dumps(record, indent=2) + "\n", replace=False)
        except FileExistsError:
            self.require_unused()
            raise

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make the folder if need be, and keep other processes from training in it. A kill frees the lock.

        Raises:
            InputError: Another process holds it.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        if not _has_locks(self.path):
            warn(f"warning: the file system of {self.path} has no locks, so start no second run in this folder")
            yield
            return
        lock = FileLock(self._lock, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        try:
            for leftover in self.path.rglob(".*.partial"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def read_record(self) -> tuple[Config, Checkpoint]:
        """The config, and the budget that the run began with."""
        self.require_run()
        with stored_json(self.record, FORMAT_VERSION) as record:
            whole_number(f"the seed in {self.record}", record["seed"], 0)
            first = record["first_budget"]
            return Config.from_json(record), Checkpoint(step_limit=first["steps"], time_limit=first["seconds"])

    def load(self) -> tuple[Config, Checkpoint]:
        config, first_budget = self.read_record()
        if not self.checkpoint.exists():
            if self.agent.exists():
                raise InputError(f"{self.checkpoint} is missing, and starting again would replace {self.agent.name}")
            return config, first_budget
        manifest, tensors = read_tensor_file(self.checkpoint, "checkpoint", FORMAT_VERSION)
        if (latest := Config.from_json(manifest["plan"])) != config:
            raise InputError(f"{self.checkpoint} was made with another game or recipe than {self.record} names")
        return latest, Checkpoint(**manifest["budget"], metrics=manifest["metrics"], tensors=tensors)

    def save(self, config: Config, checkpoint: Checkpoint) -> None:
        budget = {name: getattr(checkpoint, name) for name in ("steps", "seconds", "step_limit", "time_limit")}
        manifest = {"plan": config.as_json(), "budget": budget, "metrics": checkpoint.metrics}
        write_tensor_file(self.checkpoint, "checkpoint", FORMAT_VERSION, manifest, checkpoint.tensors)


def filled(metrics: Metrics) -> Metrics:
    """Return new rows, each with all columns. What was not measured is NaN."""
    names = dict.fromkeys(name for row in metrics for name in row)
    return [{name: row.get(name, math.nan) for name in names} for row in metrics]


def write_csv(path: Path, metrics: Metrics) -> None:
    rows = filled(metrics)
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue())


def write_tensorboard(folder: Path, metrics: Metrics) -> None:
    """A whole file for each row, since a running TensorBoard never sees that a file was replaced.

    `SummaryWriter` is no help: it writes from a thread, where a full disk cannot be caught.
    """
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    folder.mkdir(exist_ok=True)
    for row in metrics:
        path = folder / f"events.out.tfevents.{int(row['steps']):015d}.throwdown"
        if path.exists():
            continue
        content = io.BytesIO()
        writer = RecordWriter(content)
        writer.write(Event(wall_time=row["time"], file_version="brain.Event:2").SerializeToString())
        tags = [name for name in row if name not in ("steps", "time") and not math.isnan(row[name])]
        values = [Summary.Value(tag=name, simple_value=row[name]) for name in tags]
        event = Event(wall_time=row["time"], step=int(row["steps"]), summary=Summary(value=values))
        writer.write(event.SerializeToString())
        write_atomically(path, content.getvalue())
