"""A `recording.json` says what a run was and what it measured. Earlier versions are converted as they are read."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from throwdown_env.support.files import stored_json, write_atomically
from throwdown_env.support.fingerprint import Fingerprint
from throwdown_env.version import __version__

FORMAT_VERSION = 2
RECORDING = "recording.json"

# A run's status.
COMPLETE = "complete"
UNFINISHED = "unfinished"
FAILED = "failed"

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_TYPES_OF_FIELDS: dict[str, type] = {
    "name": str,
    "game": str,
    "seed": int,
    "budget": int,
    "cause": str,
    "config": dict,
    "measurements": list,
    "built_in": bool,
    "larger_view": list,
}


@dataclass(frozen=True)
class Identity:
    """This says which algorithm a benchmark ran. With the name and the config, it tells whose seed a run is.

    Attributes:
        function: Its module and its name, as in `self_play:ppo`.
        settings: Its keywords, given or default, as plain data.
        code: A digest of each part of the user's own code that it used, such as `"the module helper"`.
    """

    function: str
    settings: dict[str, Any]
    code: dict[str, str]


@dataclass
class Recording:
    """A recording describes one run of an algorithm.

    Attributes:
        name: The algorithm's.
        game: The GAME.
        seed: The run's.
        budget: In steps.
        metric: What the run is judged by.
        suite: In a benchmark, its suite with the version. Else `None`.
        task: In a benchmark, its task. Else `None`.
        algorithm: `None` outside of a benchmark, and in version 1, which did not say.
        config: The hyperparameters, as plain data.
        status: `COMPLETE` if the last measurement is the run's figure, else `FAILED` or `UNFINISHED`.
        cause: Why it failed. For a complete run, what went wrong after its last measurement, if anything did.
        measurements: Rows of `steps`, `seconds`, the metric and `mean_return`.
        built_in: Whether the last policy is one of the package's own agents.
        view: The view that the last policy observed.
        larger_view: The settings by which that view is larger than the game's own.
        stalled: The share of the last measurement's games that a stall rule ended, if that is known.
        forgetting: In the suite `memory`, where the last policy forgets.
        policy_not_kept: Why a complete run has no `policy.pkl`, if it tried to write one.
        package_version: The version of this package that measured it.
    """

    name: str
    game: str
    seed: int
    budget: int
    metric: str
    suite: str | None = None
    task: str | None = None
    algorithm: Identity | None = None
    config: dict[str, Any] = field(default_factory=dict)
    status: str = UNFINISHED
    cause: str = ""
    measurements: list[dict[str, float]] = field(default_factory=list)
    built_in: bool = False
    view: dict[str, bool] = field(default_factory=dict)
    larger_view: list[str] = field(default_factory=list)
    stalled: float | None = None
    forgetting: dict[str, list[float]] | None = None
    policy_not_kept: str = ""
    package_version: str = __version__

    @property
    def is_complete(self) -> bool:
        return self.status == COMPLETE

    def as_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def write(self, folder: Path, replace: bool = True) -> None:
        text = json.dumps(self.as_json(), indent=1, allow_nan=False)
        write_atomically(folder / RECORDING, text + "\n", replace=replace)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Recording":
        """Build a recording from any version. It raises `KeyError`, `TypeError` or `ValueError` if that is damaged."""
        if stored["format_version"] == 1:
            stored = _from_version_1(stored)
        values = {declared.name: stored[declared.name] for declared in fields(cls)}
        if values["algorithm"] is not None:
            values["algorithm"] = Identity(**values["algorithm"])
        recording = cls(**values)
        recording._check()
        return recording

    @classmethod
    def read(cls, folder: Path) -> "Recording":
        with stored_json(folder / RECORDING, FORMAT_VERSION) as stored:
            return cls.from_json(stored)

    def _check(self) -> None:
        for name, expected_type in _TYPES_OF_FIELDS.items():
            value = getattr(self, name)
            if type(value) is not expected_type:
                raise TypeError(f"its {name} is {value!r}")
        if self.algorithm and (type(self.algorithm.settings) is not dict or type(self.algorithm.code) is not dict):
            raise TypeError(f"its algorithm is {self.algorithm!r}")
        if self.status not in (COMPLETE, UNFINISHED, FAILED):
            raise ValueError(f"its status is {self.status!r}")
        for row in self.measurements:
            required = (row["steps"], row[self.metric])
            if not all(math.isfinite(value) for value in (*required, *row.values())):
                raise ValueError(f"a measurement is {row!r}")
        has_reached_budget = bool(self.measurements) and self.measurements[-1]["steps"] >= self.budget
        if self.is_complete and not has_reached_budget:
            raise ValueError("it is called complete, but has no measurement at its budget")


def _from_version_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a recording of release 0.2.0, whose configs may hold addresses and infinities."""
    suite = None
    if stored["task"] is not None:  # There were two suites, with a metric each.
        suite = "equilibrium-v1" if stored["metric"] == "exploitability" else "memory-v1"
    for name in ("name", "game", "seed", "budget", "metric", "status", "measurements"):
        if name not in stored:
            raise KeyError(name)
    without_addresses = _ADDRESS.sub("", json.dumps(stored["config"]))
    config = json.loads(without_addresses)
    defaults = asdict(Recording(name="", game="", seed=0, budget=0, metric=""))  # for the fields that it lacks
    return {**defaults, **stored, "suite": suite, "config": as_plain_data(config)}


def as_plain_data(value: Any, enclosing: tuple[int, ...] = ()) -> Any:
    """Convert a hyperparameter to what JSON can hold, so that equal ones are equal in every process.

    Args:
        value: Anything.
        enclosing: The ids of the containers that hold it, one of which it may be.
    """
    if isinstance(value, Enum):
        return str(value)
    if hasattr(type(value), "tolist"):  # It is an array or a number of NumPy, torch or JAX.
        value = value.tolist()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if id(value) in enclosing:
        return "..."
    return _container_as_plain_data(value, (*enclosing, id(value)))


def _container_as_plain_data(value: object, enclosing: tuple[int, ...]) -> object:
    """Convert a container item by item. Any other object becomes text."""
    convert = partial(as_plain_data, enclosing=enclosing)
    if is_dataclass(value) and not isinstance(value, type):
        return {declared.name: convert(getattr(value, declared.name)) for declared in fields(value)}
    if isinstance(value, Mapping):
        return {str(convert(key)): convert(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(map(convert, value), key=repr)
    if isinstance(value, Sequence) and not isinstance(value, bytes | range):
        return [convert(item) for item in value]
    if type(value).__name__.endswith("Namespace"):  # It is argparse's, or a simple one.
        return convert(vars(value))
    return _object_as_text(value)


def _object_as_text(value: object) -> str:
    """Name an object without its address. Where a name is all that it shows, a digest tells two of them apart."""
    text = str(value)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    is_function = isinstance(value, FunctionType | MethodType | partial)
    if not is_function and not _ADDRESS.search(text):
        return text
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return f"{name} ({Fingerprint(value).whole})"
