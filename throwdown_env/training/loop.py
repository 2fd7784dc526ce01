"""A training run from start to finish: learn, measure, checkpoint, stop when asked."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from throwdown_env.agents.agent import Agent
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.player import player_of
from throwdown_env.evaluation.evaluate import Evaluation
from throwdown_env.evaluation.measures import EXPLOITABILITY, REGRET
from throwdown_env.reports.plots import Line, Panel, curves
from throwdown_env.support.files import DerivedFiles, write_atomically
from throwdown_env.support.process import generators_kept, seed_generators, use_one_thread
from throwdown_env.support.progress import report
from throwdown_env.support.signals import interruptible
from throwdown_env.training.config import Config
from throwdown_env.training.learner import DivergedError, Learner
from throwdown_env.training.measuring import Meter
from throwdown_env.training.ppo import FeedForwardLearner
from throwdown_env.training.results import Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import (
    REGRET_COLUMNS,
    RETURN_COLUMNS,
    Checkpoint,
    Metrics,
    RunFolder,
    filled,
    write_csv,
    write_tensorboard,
)

SECONDS_BETWEEN_CHECKPOINTS = 5
_POINTS_ON_THE_CURVE = 30
# With `--seconds`: the share of them that measuring may take, and what the final table gets beyond the same share.
_SHARE_FOR_MEASURING, _SECONDS_TO_CONCLUDE = 0.25, 30


def make_learner(config: Config, steps_done: int = 0) -> Learner:
    kind: Callable[[Config, int], Learner] = FeedForwardLearner
    if config.recipe.recurrent:
        from throwdown_env.training.recurrent_learner import RecurrentLearner  # It needs torch.

        kind = RecurrentLearner
    use_one_thread()
    seed = int(np.random.SeedSequence([config.seed, steps_done]).generate_state(1)[0])
    seed_generators(seed)
    return kind(config, seed)


def _panels(metrics: Metrics, references: dict[str, float]) -> list[Panel]:
    """The return, and under it the distance from perfect play if any row has it."""

    def line(mean: str, *ends: str) -> Line:
        rows = [row for row in metrics if not math.isnan(row.get(mean, math.nan))]
        intervals = [[row[end] for end in ends] for row in rows if ends]
        return Line(
            "learner, with 95% interval", [row["steps"] for row in rows], [row[mean] for row in rows], intervals
        )

    distances = [Panel(names[0], True, [line(*names)]) for names in ([EXPLOITABILITY], REGRET_COLUMNS)]
    return [
        Panel("mean return", False, [line(*RETURN_COLUMNS)], references),
        *[each for each in distances if each.lines[0].steps][:1],
    ]


class Run:
    """A learner, its measurements and its files.

    Attributes:
        folder: Where it is saved.
    """

    def __init__(self, config: Config, folder: RunFolder, start: Checkpoint) -> None:
        self.config, self.folder, self._state = config, folder, start
        self._learner, self._meter = make_learner(config, start.steps), Meter(config)
        self._keeps_snapshots = config.snapshots or folder.snapshots.is_dir()
        if start.tensors:
            self._learner.restore(start.tensors)
        self._copy_learner()
        self._statistics: dict[str, float] = {}
        self._seconds_allowed = start.time_limit - start.seconds if start.time_limit else math.inf
        self._files = DerivedFiles("the checkpoint is saved")

    def _copy_learner(self) -> None:
        """Copy the learner between two updates, so that the next one can be interrupted anywhere."""
        self._policy = self._learner.policy()
        self._state.tensors = {name: array.copy() for name, array in self._learner.tensors().items()}

    def train(self) -> bool:
        """Spend the budget, or as much as the callback allows, and save. An error also saves the last whole update.

        Returns:
            False if a signal ended the run. It is then saved as of its last whole update.

        Raises:
            OSError: The checkpoint cannot be written.
        """
        self.folder.incomplete.touch()
        with suppress(OSError):  # It shows an earlier part of the run, and is drawn again at the end.
            self.folder.curve.unlink()
        try:
            self._spend_budget()
        except KeyboardInterrupt:
            self._save()
            return False
        except DivergedError as error:
            self._save()
            raise DivergedError(
                f"{error} after {self._state.steps:,} steps. The run is saved as it was then, in {self.folder.path}. "
                "A lower learning_rate may help"
            ) from None
        except Exception:
            with suppress(OSError):
                self._save()
            raise
        self._save()
        return True

    def _spend_budget(self) -> None:
        state, meter, is_wanted = self._state, self._meter, True
        last_save, last_point, clock, first = -math.inf, -math.inf, None, state.progress
        meter.seconds_left = for_points = _SHARE_FOR_MEASURING * self._seconds_allowed
        while is_wanted and state.progress < 1:
            self._report("training")
            self._improve()
            # Slow measurements are spread out, and not cut short.
            is_in_time = meter.seconds_left * (1 - first) >= for_points * (1 - state.progress)
            if 1 > state.progress >= last_point + 1 / _POINTS_ON_THE_CURVE and is_in_time:
                is_wanted, last_point = self._measure(), state.progress
            # The clock starts after the first round, in which the kernels may have to be compiled.
            now = time.monotonic()
            state.seconds += now - (clock or now)
            clock = now
            if now >= last_save + SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                last_save = now
        meter.seconds_left = _SECONDS_TO_CONCLUDE + for_points
        if not state.metrics or state.metrics[-1]["steps"] != state.steps:
            self._measure()

    def _report(self, doing: str) -> None:
        latest = self._state.metrics[-1]["mean_return"] if self._state.metrics else math.nan
        shown = "" if math.isnan(latest) else f", return {latest:+.3f}"
        report(f"{doing}: {self._state.steps:,} steps{shown}", self._state.progress)

    def _improve(self) -> None:
        with interruptible():
            steps = self._learner.improve(self._state.progress)
        self._state.steps += steps
        self._copy_learner()
        self._statistics = self._learner.statistics

    def _measure(self) -> bool:
        """Add a row to the metrics. Returns whether the run is to go on."""
        self._report("measuring")
        state = self._state
        paid = [row["steps"] for row in state.metrics if row.keys() & {EXPLOITABILITY, REGRET} and state.progress < 1]
        row = {"steps": state.steps, "seconds": round(state.seconds, 2), "time": round(time.time(), 2)}
        row |= self._meter.point(self._as_agent("the learner"), state.steps - int(max(paid, default=0)))
        games = row.pop("games")
        state.metrics.append(row | self._statistics | {"games": games})
        steps, seed = self._state.steps, self.config.seed
        if self._keeps_snapshots:
            self.folder.snapshots.mkdir(exist_ok=True)
            snapshot = self.folder.snapshots / f"{steps}.safetensors"
            self._files.write(save_agent_file, snapshot, self._policy, seed, steps)
        if self.config.callback is None:
            return True
        policy = self._as_agent(f"{self.folder.path} at {steps:,} steps")
        with interruptible(), generators_kept():
            return goes_on(self.config.callback(Progress(steps, filled(self._state.metrics)[-1], policy, seed)))

    def _as_agent(self, name: str) -> Agent:
        origin = self.config.code.origin if self.config.code else None
        return Agent(player_of(self._policy, name, self.config.game, origin), self.config.seed)

    def result(self, evaluation: Evaluation | None, is_interrupted: bool) -> TrainingRun:
        budget, agent = self._state, self.config.agent_name(self.folder.agent)
        return TrainingRun(
            self._as_agent(agent),
            agent,
            self.folder.path,
            budget.steps,
            budget.seconds,
            self.config.seed,
            filled(self._state.metrics),
            budget.progress >= 1 and not is_interrupted,
            evaluation,
            self._meter.skipped,
            sorted(map(str, self._files.not_written)),
        )

    def _save(self) -> None:
        self.folder.save(self.config, self._state)
        self._write_from_checkpoint()

    def _write_from_checkpoint(self) -> None:
        self._files.write(save_agent_file, self.folder.agent, self._policy, self.config.seed, self._state.steps)
        if self._state.metrics:
            self._files.write(write_csv, self.folder.metrics, self._state.metrics)
            self._files.write(write_tensorboard, self.folder.tensorboard, self._state.metrics)

    def conclude(self) -> Evaluation | None:
        """After `train`: measure the agent, draw the curve, and try again what could not be written.

        Returns:
            The final table, or None if none of its matches was played.

        Raises:
            KeyboardInterrupt: At a signal. The run is saved, and can be concluded later.
        """
        config, meter = self.config, self._meter
        table = meter.table(self._policy)
        against = f" against {', '.join(config.evaluation_opponents)}" if config.evaluation_opponents else ""
        panels = _panels(self._state.metrics, meter.baselines() | meter.optimum(table))
        self._files.write(write_atomically, self.folder.curve, curves(config.game.name + against, panels))
        if self._files.not_written:
            self._write_from_checkpoint()
        if not self._files.not_written:
            self.folder.incomplete.unlink(missing_ok=True)
        return table and replace(table, agent=config.agent_name(self.folder.agent))
