"""This module reads and writes a run's folder.

The checkpoint alone says how far the run is. The other files are written from it.
"""

import csv
import io
import json
import math
import platform
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from throwdown_env.core.settings import finite_number, whole_number
from throwdown_env.errors import InputError
from throwdown_env.support.files import (
    Tensors,
    read_tensor_file,
    require_writable_folder,
    stored_json,
    write_atomically,
    write_tensor_file,
)
from throwdown_env.support.progress import warn
from throwdown_env.support.shell import shell_words
from throwdown_env.training.config import Config
from throwdown_env.version import __version__

FORMAT_VERSION = 3
_LIBRARIES = ("numpy", "numba", "gymnasium", "pettingzoo", "torch", "stable-baselines3", "sb3-contrib")
RETURN_COLUMNS = ("mean_return", "ci95_low", "ci95_high")
REGRET_COLUMNS = ("regret", "regret_ci95_low", "regret_ci95_high")

Metrics = list[dict[str, float]]  # It has a row for each measurement.


def _has_locks(folder: Path) -> bool:
    """Tell whether this folder's file system has locks.

    Where it has none, filelock may time out as if the lock were held, depending on its version.
    """
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
    return True


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "throwdown-env": __version__}
    for library in _LIBRARIES:
        versions[library] = version(library)
    return versions


def checked_budget(steps: int | None, seconds: float | None) -> tuple[int | None, float | None]:
    """Return a caller's steps and seconds as numbers. Refuse any that is not above zero."""
    if steps is not None:
        steps = whole_number("--steps", steps, 1)
    if seconds is not None:
        seconds = finite_number("--seconds", seconds)
        if seconds <= 0:
            raise InputError(f"--seconds must be a number above zero, not {seconds}")
    return steps, seconds


@dataclass
class Checkpoint:
    """A checkpoint says how far a run is, and holds what it has learned. The run ends at either limit.

    A run updates its checkpoint in place. That of a run which has not begun holds only the limits: its *budget*.
    """

    steps: int = 0
    seconds: float = 0.0
    step_limit: int | None = None
    time_limit: float | None = None
    metrics: Metrics = field(default_factory=list)
    tensors: Tensors = field(default_factory=dict)

    def allow(self, steps: int | None, seconds: float | None) -> None:
        """Allow this much on top of what is spent. Giving only one lifts the other limit; with neither, both stay."""
        if steps is None and seconds is None:
            return
        steps, seconds = checked_budget(steps, seconds)
        self.step_limit = None if steps is None else self.steps + steps
        self.time_limit = None if seconds is None else self.seconds + seconds

    @property
    def progress(self) -> float:
        """Return the share of the budget that is spent, from 0 to 1."""
        share_of_steps = self.steps / self.step_limit if self.step_limit else 0.0
        share_of_time = self.seconds / self.time_limit if self.time_limit else 0.0
        return min(1.0, max(share_of_steps, share_of_time))


class RunFolder:
    """A run folder knows where a run's files lie, and reads and writes its record and its checkpoint.

    It stays the same folder if a user's callback, opponent or network changes the working directory.
    """

    def __init__(self, path: Path) -> None:
        self._given_path = path
        self._absolute_path = path.absolute()

    @property
    def path(self) -> Path:
        """Return the path as it was given, or the absolute one if the given one now leads elsewhere."""
        with suppress(OSError):  # The working directory may have been deleted.
            if self._given_path.absolute() == self._absolute_path:
                return self._given_path
        return self._absolute_path

    @property
    def agent(self) -> Path:
        return self.path / "agent.safetensors"

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def curve(self) -> Path:
        return self.path / "curve.png"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def incomplete(self) -> Path:
        """This file is there until all others are up to date."""
        return self.path / ".incomplete"

    @property
    def _lock(self) -> Path:
        return self.path / ".lock"

    @classmethod
    def claim(cls, parent: Path, game_name: str) -> "RunFolder":
        """Make the first free one of `parent/game-1`, `parent/game-2` and so on. No two processes get the same."""
        parent.mkdir(parents=True, exist_ok=True)
        preset = game_name.partition(":")[0]
        number = 1
        while True:
            path = parent / f"{preset}-{number}"
            with suppress(FileExistsError):
                path.mkdir()
                return cls(path)
            number += 1

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> list[int]:
        """List the seeds of the runs that `--seeds` made in this folder, from the lowest."""
        seeds = []
        for record in self.path.glob("seed-*/run.json"):
            match = re.fullmatch(r"seed-(0|[1-9][0-9]*)", record.parent.name)
            if match:
                seeds.append(int(match[1]))
        return sorted(seeds)

    @property
    def is_complete(self) -> bool:
        """Tell whether all files are up to date with the checkpoint."""
        return self.curve.exists() and not self.incomplete.exists()

    def require_unused(self) -> None:
        """Refuse a folder in which no new run can begin."""
        if self.record.exists() or self.seeds():
            raise InputError(f"{self.path} holds an earlier run: add --resume to go on with it, or change --out")
        require_writable_folder(self.path)
        # A start that failed, as on a full disk, leaves only these.
        leftovers = {self._lock, *self.path.glob(f".{self.record.name}.*.partial")}
        if any(path not in leftovers for path in self.path.glob("*")):
            raise InputError(f"{self.path} exists and is not an empty folder: change --out")

    def require_run(self) -> None:
        """Refuse a folder that holds no single run to resume."""
        if self.record.is_file():
            return
        seeds = self.seeds()
        if seeds:
            raise InputError(f"{self.path} holds a run for each seed: add --seeds {len(seeds)}")
        raise InputError(f"there is no run to resume in {self.path}: it has no {self.record.name}")

    def create(self, config: Config, budget: Checkpoint) -> None:
        """Write `run.json`, in a folder that is `held`.

        Raises:
            InputError: Another run got here first.
        """
        command = config.command(self.path)
        if budget.step_limit is not None:
            command += ["--steps", str(budget.step_limit)]
        if budget.time_limit is not None:
            command += ["--seconds", str(budget.time_limit)]
        record = {
            "format_version": FORMAT_VERSION,
            "command": shell_words(*command),
            **config.as_json(),
            "device": config.device,
            "versions": _versions(),
            "first_budget": {"steps": budget.step_limit, "seconds": budget.time_limit},
        }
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
        lock = FileLock(self._lock.absolute(), timeout=0)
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
        """Return the config in `run.json`, and the budget that the run began with."""
        self.require_run()
        with stored_json(self.record, FORMAT_VERSION) as record:
            whole_number(f"the seed in {self.record}", record["seed"], 0)
            budget = record["first_budget"]
            config = Config.from_json(record)
            return config, Checkpoint(step_limit=budget["steps"], time_limit=budget["seconds"])

    def load(self) -> tuple[Config, Checkpoint]:
        """Return the run's config and its latest checkpoint. If it has none yet, it starts with its first budget."""
        config, first_budget = self.read_record()
        if not self.checkpoint.exists():
            if self.agent.exists():
                raise InputError(f"{self.checkpoint} is missing, and starting again would replace {self.agent.name}")
            return config, first_budget
        manifest, tensors = read_tensor_file(self.checkpoint, "checkpoint", FORMAT_VERSION)
        latest_config = Config.from_json(manifest["plan"])  # Its network's digest may be newer than the record's.
        if latest_config != config:
            raise InputError(f"{self.checkpoint} was made with another game or recipe than {self.record} names")
        checkpoint = Checkpoint(**manifest["budget"], metrics=manifest["metrics"], tensors=tensors)
        return latest_config, checkpoint

    def save(self, config: Config, checkpoint: Checkpoint) -> None:
        """Write the checkpoint, in place of the one before."""
        budget = {
            "steps": checkpoint.steps,
            "seconds": checkpoint.seconds,
            "step_limit": checkpoint.step_limit,
            "time_limit": checkpoint.time_limit,
        }
        # The format calls the config "plan", and its "budget" includes what is spent.
        manifest = {"plan": config.as_json(), "budget": budget, "metrics": checkpoint.metrics}
        write_tensor_file(self.checkpoint, "checkpoint", FORMAT_VERSION, manifest, checkpoint.tensors)


def with_all_columns(metrics: Metrics) -> Metrics:
    """Return new rows, each with all columns. What was not measured is NaN."""
    empty_row: dict[str, float] = {}
    for row in metrics:
        empty_row |= dict.fromkeys(row, math.nan)
    return [empty_row | row for row in metrics]


def write_csv(path: Path, metrics: Metrics) -> None:
    rows = with_all_columns(metrics)
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue())


def _tensorboard_file(row: dict[str, float]) -> bytes:
    """Return the content of an event file that holds one measurement."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    values = []
    for name, value in row.items():
        if name not in ("steps", "time") and not math.isnan(value):
            values.append(Summary.Value(tag=name, simple_value=value))
    header = Event(wall_time=row["time"], file_version="brain.Event:2")
    measurement = Event(wall_time=row["time"], step=int(row["steps"]), summary=Summary(value=values))

    content = io.BytesIO()
    writer = RecordWriter(content)
    writer.write(header.SerializeToString())
    writer.write(measurement.SerializeToString())
    return content.getvalue()


def write_tensorboard(folder: Path, metrics: Metrics) -> None:
    """Write a whole event file for each new row, since a running TensorBoard never sees that a file was replaced.

    `SummaryWriter` is no help: it writes from a thread, where a full disk cannot be caught.
    """
    folder.mkdir(exist_ok=True)
    for row in metrics:
        path = folder / f"events.out.tfevents.{int(row['steps']):015d}.throwdown"
        if not path.exists():
            write_atomically(path, _tensorboard_file(row))
