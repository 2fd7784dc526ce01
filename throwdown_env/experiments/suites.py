"""The benchmark's suites and their tasks. A released suite's tasks never change."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, InputTypeError, known_name

SEED = 2**40  # of the deals that measure. A benchmark trains on the seeds from 0 on.
N_MEASUREMENTS = 10  # in a run by default, at equal shares of its budget
USUAL_SEEDS = 3  # runs on each task
WITHOUT_MEMORY = "sweep"  # the reference that an entry must beat to show that it remembers anything
FIRST_TUNING_SEED = 100  # Runs with lower seeds are the ones to report.
REGRET_PER_PAIR = "regret_per_pair"
LABELS = {"exploitability": "exploitability", REGRET_PER_PAIR: "regret for each pair"}


@dataclass(frozen=True)
class Task:
    name: str
    game: str
    budget: int  # steps
    metric: str
    games: int | None = None  # that measure it, where the figure is not exact
    references: tuple[str, ...] = ()  # AGENTs
    allows_labels: bool = False


class Suite(NamedTuple):
    name: str
    version: int
    purpose: str
    tasks: tuple[Task, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}-v{self.version}"

    def tasks_named(self, names: Any) -> list[Task]:
        """In the suite's order. `None` means all."""
        if names is None:
            return list(self.tasks)
        known = [task.name for task in self.tasks]
        names = names if isinstance(names, list | tuple) else [names]
        if not (wanted := {known_name(name, known, f"task of {self.name}") for name in names}):
            raise InputError(f"the list of tasks is empty. Choose from: {', '.join(known)}")
        return [task for task in self.tasks if task.name in wanted]


def _memory_task(track: str, rows: int, columns: int, budget: int) -> Task:
    game = f"memory-solo-no-recall:n_rows={rows},n_cols={columns}"
    references = ("random", "forgetful", WITHOUT_MEMORY)
    games = 2000 if rows * columns <= 16 else 500
    return Task(f"{track}-{rows}x{columns}", game, budget, REGRET_PER_PAIR, games, references, track == "labels")


_PICKERS = ("random", "first", "max", "just_max", "thrifty")
_CAPTAINS = ("random", "greedy", "maximin")
SUITES = (
    Suite(
        "equilibrium",
        1,
        "self-play towards a Nash equilibrium",
        (
            Task("small", "pairing-hidden:n_pieces=4,deck_size=6", 2_000_000, "exploitability", None, _PICKERS),
            Task("hidden", "pairing-hidden", 10_000_000, "exploitability", None, (*_PICKERS, "ppo")),
            Task("open", "pairing-open", 10_000_000, "exploitability", None, (*_PICKERS, "ppo")),
            Task("matchup", "matchup:n_pieces=4", 10_000_000, "exploitability", 400, ("random", "first", "greedy")),
        ),
    ),
    Suite(
        "memory",
        1,
        "remembering cards, from the reward alone or from the oracle's labels",
        (
            _memory_task("reward", 2, 4, 2_000_000),
            _memory_task("reward", 4, 4, 8_000_000),
            _memory_task("reward", 6, 6, 10_000_000),
            _memory_task("labels", 6, 6, 5_000_000),
            _memory_task("labels", 4, 13, 20_000_000),
        ),
    ),
    Suite(
        "mixing",
        1,
        "self-play where no deterministic policy can do well",
        (
            Task("six", "sealed-six", 2_000_000, "exploitability", None, _CAPTAINS),
            Task("eight", "sealed-eight", 10_000_000, "exploitability", None, _CAPTAINS),
            Task("drawn", "sealed:n_pieces=4", 5_000_000, "exploitability", 400, _CAPTAINS),
        ),
    ),
)


def find_suite(text: str) -> Suite:
    """The bare name means version 1."""
    if not isinstance(text, str):
        raise InputTypeError(f"a suite is named by text such as {SUITES[0].name!r}, not by {text!r}")
    names = {suite.name if suite.version == 1 else suite.full_name: suite for suite in SUITES}
    return names[known_name(re.sub(r"-v1$", "", text.strip()), names, "suite")]
