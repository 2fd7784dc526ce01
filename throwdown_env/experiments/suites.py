"""These are the benchmark's suites and their tasks. A released suite's tasks never change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
    """A task is a game, a budget of steps to learn it in, and the metric that judges the result.

    Attributes:
        name: Within its suite.
        game: The GAME.
        budget: In steps.
        metric: What a run is judged by.
        games: The number of games in a measurement, where the figure is not exact.
        references: The AGENTs that `benchmarks/baselines.py` measures and stores, to be shown beside the entries.
        allows_labels: Whether a run may ask the oracle.
    """

    name: str
    game: str
    budget: int
    metric: str
    games: int | None = None
    references: tuple[str, ...] = ()
    allows_labels: bool = False


class Suite(NamedTuple):
    """A suite is a set of tasks that test one ability."""

    name: str
    version: int
    purpose: str
    tasks: tuple[Task, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}-v{self.version}"

    def tasks_named(self, names: str | Sequence[str] | None) -> list[Task]:
        """Return these tasks in the suite's order. `None` means all."""
        if names is None:
            return list(self.tasks)
        known = [task.name for task in self.tasks]
        given = names if isinstance(names, list | tuple) else [names]
        wanted = {known_name(name, known, f"task of {self.name}") for name in given}
        if not wanted:
            raise InputError(f"the list of tasks is empty. Choose from: {', '.join(known)}")
        return [task for task in self.tasks if task.name in wanted]


def _memory_task(track: str, rows: int, columns: int, budget: int) -> Task:
    return Task(
        name=f"{track}-{rows}x{columns}",
        game=f"memory-solo-no-recall:n_rows={rows},n_cols={columns}",
        budget=budget,
        metric=REGRET_PER_PAIR,
        games=2000 if rows * columns <= 16 else 500,
        references=("random", "forgetful", WITHOUT_MEMORY),
        allows_labels=track == "labels",
    )


def _self_play_task(name: str, game: str, budget: int, references: tuple[str, ...], games: int | None = None) -> Task:
    return Task(name, game, budget, "exploitability", games, references)


_PICKERS = ("random", "first", "max", "just_max", "thrifty")
_CAPTAINS = ("random", "greedy", "maximin")
SUITES = (
    Suite(
        name="equilibrium",
        version=1,
        purpose="self-play towards a Nash equilibrium",
        tasks=(
            _self_play_task("small", "pairing-hidden:n_pieces=4,deck_size=6", 2_000_000, _PICKERS),
            _self_play_task("hidden", "pairing-hidden", 10_000_000, (*_PICKERS, "ppo")),
            _self_play_task("open", "pairing-open", 10_000_000, (*_PICKERS, "ppo")),
            _self_play_task("matchup", "matchup:n_pieces=4", 10_000_000, ("random", "first", "greedy"), games=400),
        ),
    ),
    Suite(
        name="memory",
        version=1,
        purpose="remembering cards, from the reward alone or from the oracle's labels",
        tasks=(
            _memory_task("reward", 2, 4, 2_000_000),
            _memory_task("reward", 4, 4, 8_000_000),
            _memory_task("reward", 6, 6, 10_000_000),
            _memory_task("labels", 6, 6, 5_000_000),
            _memory_task("labels", 4, 13, 20_000_000),
        ),
    ),
    Suite(
        name="mixing",
        version=1,
        purpose="self-play where no deterministic policy can do well",
        tasks=(
            _self_play_task("six", "sealed-six", 2_000_000, _CAPTAINS),
            _self_play_task("eight", "sealed-eight", 10_000_000, _CAPTAINS),
            _self_play_task("drawn", "sealed:n_pieces=4", 5_000_000, _CAPTAINS, games=400),
        ),
    ),
)


def find_suite(text: str) -> Suite:
    """Return the suite of this name. The bare name means version 1."""
    if not isinstance(text, str):
        raise InputTypeError(f"a suite is named by text such as {SUITES[0].name!r}, not by {text!r}")
    by_name = {suite.full_name.removesuffix("-v1"): suite for suite in SUITES}
    name = text.strip().removesuffix("-v1")
    return by_name[known_name(name, by_name, "suite")]
