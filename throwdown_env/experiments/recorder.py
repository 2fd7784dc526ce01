"""Exact learning curves from anyone's training loop."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from throwdown_env.agents.agent import make_player
from throwdown_env.core.game import Game
from throwdown_env.core.player import NamedPolicy, Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.evaluation.evaluate import evaluate
from throwdown_env.evaluation.exploit import exploit
from throwdown_env.evaluation.matches import count_deals, larger_view
from throwdown_env.evaluation.oracle import Oracle
from throwdown_env.evaluation.regret import play_for_regret
from throwdown_env.experiments.forgetting import forgetting
from throwdown_env.experiments.suites import N_MEASUREMENTS, SEED, Task
from throwdown_env.support.files import stored_json, user_path, write_atomically
from throwdown_env.support.process import generators_kept
from throwdown_env.support.progress import listening, report, warn
from throwdown_env.support.statistics import Interval
from throwdown_env.training.measuring import FOR_A_POINT, count_games
from throwdown_env.training.run_folder import RunFolder, write_csv
from throwdown_env.version import __version__

FORMAT_VERSION = 1
RECORDING = "recording.json"
COMPLETE, UNFINISHED, FAILED = "complete", "unfinished", "failed"
_MOST_OVERRUN = 1.01
_OWN_COLUMNS = {"steps", "seconds", "mean_return", "exploitability", "regret", "regret_per_pair"}


def _best_metric(game: Game) -> str:
    """The strictest that the game has for any agent."""
    with suppress(InputError, InputTypeError):
        solver = solver_of(game)
        with suppress(InputError):
            if game.n_seats == 2 and solver.responds_to_any_agent:
                # The search has shortcuts for `random` itself, and none for a user's policy.
                users = SimpleNamespace(probabilities=UniformPolicy().probabilities)
                solver.effort(Player(NamedPolicy("a policy", users), game))
                return "exploitability"
        solver.oracle()
        return "regret"
    return "mean_return"


def measure(task: Task, agent: Any, allows_any_view: bool = False) -> tuple[dict[str, float], Interval | None]:
    """The task's metric with the mean return, and the metric's interval over deals unless it is exact."""
    game = resolve_game(task.game)
    games = task.games or count_games(game, FOR_A_POINT) or 2
    if task.metric in ("exploitability", "mean_return"):
        found = exploit(game, agent, games=task.games, seed=SEED) if task.metric == "exploitability" else None
        opponents = list(game.usual_opponents) if game.n_seats > 1 else []
        result = evaluate(game, agent, opponents, games=games, seed=SEED, optimum=False)
        if found is None:
            return {"mean_return": result.mean_return}, result.ci95
        return {task.metric: found.exploitability, "mean_return": result.mean_return}, found.ci95
    player, opponent = make_player(agent, game), make_player("optimal", game) if game.n_seats > 1 else None
    if task.metric == "regret_per_pair" and not allows_any_view and (larger := larger_view(game, player)):
        raise InputError(
            f"{player.name} was made for the view with {' and '.join(larger)}, "
            f"and in {task.name} an agent must do its own remembering"
        )
    tally = play_for_regret(game, solver_of(game).oracle(), player, opponent, count_deals(game, games), SEED)
    regret, scale = float(tally.regrets.mean()), 2 / game.n_actions if task.metric == "regret_per_pair" else 1
    figures = {"regret": regret, task.metric: regret * scale}
    if opponent:
        return figures | measure(Task("", task.game, 0, "mean_return"), agent)[0], tally.ci95
    return figures | {"mean_return": float(tally.returns.mean())}, (tally.ci95[0] * scale, tally.ci95[1] * scale)


def read_recording(folder: Path) -> dict[str, Any]:
    with stored_json(folder / RECORDING, FORMAT_VERSION) as recording:
        for name in ("name", "game", "seed", "budget", "metric", "config", "status", "cause", "measurements"):
            recording[name]
    return recording


class Recorder:
    """Records one training run of any algorithm, in a folder that `compare` takes. Use it in a `with` block.

    It measures ten times, at equal shares of the budget: the exact exploitability where the game has one for any
    agent, else the regret where it can be solved, and always the mean return against the handcrafted agents.

    Args:
        game: A GAME.
        out: The run's folder, which must be new or empty.
        name: The algorithm's. Runs with the same name and config form a group.
        seed: The run's. Seeding the algorithm with it is up to you.
        budget: The steps that the run will take. A step is one move drawn from an environment, of any seat.
        config: Hyperparameters, for the record.

    Attributes:
        game: The GAME, as text.
        seed: As given.
        budget: As given.
        config: A dict, which you may add to.
        folder: Where it is recorded.
        task: In a benchmark, the task's name. Else `None`.
        oracle: In a task that allows labels, the game's `Oracle`. Else `None`.
    """

    def __init__(
        self,
        game: str,
        out: str | os.PathLike[str],
        *,
        name: str = "mine",
        seed: int = 0,
        budget: int,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        resolved, budget = resolve_game(game), whole_number("budget", budget, 1)
        if not isinstance(config, Mapping | None):
            raise InputTypeError(f"config must be a dict, not a {type(config).__name__}")
        self._begin(Task("", resolved.name, budget, _best_metric(resolved)), user_path(out), str(name), seed, config)

    @classmethod
    def _for_task(cls, task: Task, out: Path, name: str, seed: int) -> "Recorder":
        (run := cls.__new__(cls))._begin(task, out, name, seed, None)
        return run

    def _begin(self, task: Task, out: Path, name: str, seed: int, config: Mapping[str, Any] | None) -> None:
        self.game, self.seed, self.budget = task.game, whole_number("seed", seed, 0), task.budget
        self.config, self.folder, self.task = dict(config or {}), out, task.name or None
        self.oracle = Oracle(resolve_game(task.game)) if task.allows_labels else None
        self._task, self._name, self._status, self._cause = task, name, UNFINISHED, ""
        self._rows: list[dict[str, float]] = []
        self._forgetting: dict[str, list[float]] | None = None
        self._steps, self._due, self._start = -1, task.budget / N_MEASUREMENTS, time.monotonic()
        if (out / RECORDING).exists():
            raise InputError(f"{out} holds an earlier run: choose another folder")
        RunFolder(out).require_unused()
        out.mkdir(parents=True, exist_ok=True)
        try:
            self._write(replace=False)
        except FileExistsError:
            raise InputError(f"another run has just begun in {out}: choose another folder") from None

    def _write(self, replace: bool = True) -> None:
        recording = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "name": self._name,
            "game": self.game,
            "task": self.task,
            "seed": self.seed,
            "budget": self.budget,
            "metric": self._task.metric,
            "config": {str(key): value for key, value in self.config.items()},
            "status": self._status,
            "cause": self._cause,
            "forgetting": self._forgetting,
            "measurements": [{name: row[name] for name in row if name in _OWN_COLUMNS} for row in self._rows],
        }
        text = json.dumps(recording, indent=1, default=lambda value: getattr(value, "tolist", value.__str__)())
        write_atomically(self.folder / RECORDING, text + "\n", replace=replace)
        if self._rows:
            write_csv(self.folder / "metrics.csv", self._rows)

    def _fail(self, cause: str) -> None:
        if self._status != FAILED:
            self._status, self._cause = FAILED, cause
            self._write()

    def log(self, steps: int, policy: Any, **scalars: float) -> None:
        """Tell how far the run is. Call it after every update: it measures only when a measurement is due.

        It leaves the global random generators, and the modes of your torch modules, as they were.

        Args:
            steps: All steps so far. The last call must reach the budget, and pass it by no more than 1%.
            policy: An AGENT: the one that the algorithm would hand in now.
            **scalars: Your own figures, such as a loss. Those of a call that measures go into `metrics.csv`.

        Raises:
            InputError: The steps went backwards, or the policy failed or gave NaN. The run is then marked as failed.
        """
        try:
            steps = whole_number("steps", steps, 0)
            if steps < self._steps:
                raise InputError(f"the steps went backwards, from {self._steps:,} to {steps:,}")
            self._steps = steps
            metric = self._task.metric
            latest = f", {metric.replace('_', ' ')} {self._rows[-1][metric]:.3g}" if self._rows else ""
            report(f"at {steps:,} steps{latest}", min(1, steps / self.budget))
            if steps > _MOST_OVERRUN * self.budget:
                self._fail(f"it ran to {steps:,} steps, which is more than 1% past the budget of {self.budget:,}")
            elif steps >= self._due and self._status == UNFINISHED:
                self._measure(policy, scalars)
        except (InputError, InputTypeError) as error:
            self._fail(str(error))
            raise

    def _measure(self, policy: Any, scalars: Mapping[str, Any]) -> None:
        row: dict[str, float] = {"steps": self._steps, "seconds": round(time.monotonic() - self._start, 2)}
        for name, value in scalars.items():
            if name in _OWN_COLUMNS:
                raise InputError(f"{name} is a column that the recorder writes: give your figure another name")
            try:
                row[name] = float(value.detach() if hasattr(value, "detach") else value)
            except (TypeError, ValueError, RuntimeError):
                raise InputTypeError(f"{name} must be one number, not {value!r}") from None
        is_last = self._steps >= self.budget
        with generators_kept(), listening(None):
            row |= measure(self._task, policy)[0]
            if is_last and self._task.metric == "regret_per_pair":
                self._forgetting = forgetting(self._task, policy)
        self._rows.append(row)
        self._due = (self._steps * N_MEASUREMENTS // self.budget + 1) * self.budget / N_MEASUREMENTS
        self._status = COMPLETE if is_last else UNFINISHED
        self._write()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, KeyboardInterrupt):
            return
        if error is not None:
            self._fail(f"it raised {type(error).__name__}: {error}")
        elif self._steps < 0:
            self._fail("it never called log")
        elif self._status == UNFINISHED:
            self._fail(f"it stopped at {self._steps:,} steps, short of the budget of {self.budget:,}")
        self._write()  # with the config as it is now
        if self._status == FAILED and error is None and not self.task:
            warn(f"warning: the run in {self.folder} is marked as failed: {self._cause}")
