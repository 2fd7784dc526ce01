"""This module leads a training run from start to finish: it learns, measures, saves, and stops when it is asked to."""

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
from throwdown_env.support.files import DerivedFiles, write_atomically
from throwdown_env.support.process import generators_kept, seed_generators, use_one_thread
from throwdown_env.support.progress import report
from throwdown_env.support.signals import interruptible
from throwdown_env.training.config import Config
from throwdown_env.training.learner import DivergedError, Learner
from throwdown_env.training.learning_curve import learning_curve
from throwdown_env.training.measuring import Meter
from throwdown_env.training.ppo import FeedForwardLearner
from throwdown_env.training.results import Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder, with_all_columns, write_csv, write_tensorboard

SECONDS_BETWEEN_CHECKPOINTS = 5
_POINTS_ON_THE_CURVE = 30

# With `--seconds`, the curve's points may take a share of that time. The measurements after training may take the
# same share again, plus some seconds.
_SHARE_FOR_MEASURING = 0.25
_SECONDS_TO_CONCLUDE = 30


def make_learner(config: Config, steps_done: int = 0) -> Learner:
    """Make the recipe's kind of learner. It also seeds the global random generators, and limits the threads to one."""
    learner_class: Callable[[Config, int], Learner] = FeedForwardLearner
    if config.recipe.recurrent:
        from throwdown_env.training.recurrent_learner import RecurrentLearner  # It needs torch.

        learner_class = RecurrentLearner
    use_one_thread()
    seed_sequence = np.random.SeedSequence([config.seed, steps_done])  # A resumed run gets new deals.
    seed = int(seed_sequence.generate_state(1)[0])
    seed_generators(seed)
    return learner_class(config, seed)


class Run:
    """A run has a learner, its measurements and its files. Call `train`, then `conclude`, and then `result`.

    Attributes:
        config: What it trains, and how.
        folder: Where it is saved.
    """

    def __init__(self, config: Config, folder: RunFolder, start: Checkpoint) -> None:
        self.config = config
        self.folder = folder
        self._checkpoint = start  # It follows the run, and is always that of a whole update.
        self._learner = make_learner(config, start.steps)
        self._meter = Meter(config)
        if start.tensors:
            self._learner.restore(start.tensors)
        self._copy_learner()
        self._statistics: dict[str, float] = {}  # of the last whole update
        seconds_allowed = start.time_limit - start.seconds if start.time_limit else math.inf
        self._seconds_for_measuring = _SHARE_FOR_MEASURING * seconds_allowed
        self._files = DerivedFiles("the checkpoint is saved")

    def train(self) -> bool:
        """Spend the budget, or as much as the callback allows, and save. An error also saves the last whole update.

        Returns:
            False if a signal ended the run. It is then saved as of its last whole update.

        Raises:
            DivergedError: The network's numbers became NaN or infinite.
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
                f"{error} after {self._checkpoint.steps:,} steps. "
                f"The run is saved as it was then, in {self.folder.path}. "
                "A new run with a lower learning_rate may do better"
            ) from None
        except Exception:
            with suppress(OSError):
                self._save()
            raise
        self._save()
        return True

    def conclude(self) -> Evaluation | None:
        """Measure the trained agent, draw the curve, and try again to write what could not be written.

        Returns:
            The final table, or None if none of its matches was played.

        Raises:
            KeyboardInterrupt: At a signal. The run is saved, and can be concluded later.
        """
        table = self._meter.table(self._policy)
        references = self._meter.baselines() | self._meter.optimum(table)
        png = learning_curve(self.config, self._checkpoint.metrics, references)
        self._files.write(write_atomically, self.folder.curve, png)

        if self._files.not_written:
            self._write_derived_files()
        if not self._files.not_written:  # The second try may have succeeded.
            self.folder.incomplete.unlink(missing_ok=True)

        if table is None:
            return None
        return replace(table, agent=self.config.agent_name(self.folder.agent))

    def result(self, evaluation: Evaluation | None, is_interrupted: bool) -> TrainingRun:
        """Return what the caller of `train` gets. `evaluation` is the final table, if there is one."""
        checkpoint = self._checkpoint
        agent_name = self.config.agent_name(self.folder.agent)
        self._policy.in_training = False
        return TrainingRun(
            policy=self._as_agent(agent_name),
            agent=agent_name,
            folder=self.folder.path,
            steps=checkpoint.steps,
            seconds=checkpoint.seconds,
            seed=self.config.seed,
            metrics=with_all_columns(checkpoint.metrics),
            finished=checkpoint.progress >= 1 and not is_interrupted,
            evaluation=evaluation,
            not_measured=self._meter.skipped,
            not_written=sorted(map(str, self._files.not_written)),
        )

    def _spend_budget(self) -> None:
        """Improve the learner until the budget is spent or the callback says no. Measure and save now and then."""
        checkpoint = self._checkpoint
        progress_at_start = checkpoint.progress
        progress_at_last_point = -math.inf
        time_of_last_save = -math.inf
        time_of_last_update = None
        self._meter.seconds_left = self._seconds_for_measuring

        may_go_on = True
        while may_go_on and checkpoint.progress < 1:
            self._report("training")
            self._improve()
            if self._is_time_for_a_point(progress_at_start, progress_at_last_point):
                may_go_on = self._measure()
                progress_at_last_point = checkpoint.progress

            now = time.monotonic()
            if time_of_last_update is not None:  # The first update is not timed: kernels may have to be compiled.
                checkpoint.seconds += now - time_of_last_update
            time_of_last_update = now
            if now >= time_of_last_save + SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                time_of_last_save = now

        self._meter.seconds_left = _SECONDS_TO_CONCLUDE + self._seconds_for_measuring
        if not checkpoint.metrics or checkpoint.metrics[-1]["steps"] != checkpoint.steps:
            self._measure()

    def _is_time_for_a_point(self, progress_at_start: float, progress_at_last_point: float) -> bool:
        """Tell whether to measure the curve's next point. The last one is never due, since it follows the loop."""
        progress = self._checkpoint.progress
        is_due = progress_at_last_point + 1 / _POINTS_ON_THE_CURVE <= progress < 1
        if math.isinf(self._seconds_for_measuring):
            return is_due
        # Slow measurements are spread out, and not cut short: they wait until training has caught up with them.
        share_of_measuring_left = self._meter.seconds_left / self._seconds_for_measuring
        share_of_training_left = (1 - progress) / (1 - progress_at_start)
        return is_due and share_of_measuring_left >= share_of_training_left

    def _report(self, doing: str) -> None:
        checkpoint = self._checkpoint
        description = f"{doing}: {checkpoint.steps:,} steps"
        latest_return = checkpoint.metrics[-1]["mean_return"] if checkpoint.metrics else math.nan
        if not math.isnan(latest_return):
            description += f", return {latest_return:+.3f}"
        report(description, checkpoint.progress)

    def _improve(self) -> None:
        """Make one update. Only one that is whole reaches the checkpoint."""
        with interruptible():
            steps = self._learner.improve(self._checkpoint.progress)
        self._checkpoint.steps += steps
        self._copy_learner()
        self._statistics = self._learner.statistics

    def _copy_learner(self) -> None:
        """Copy the learner between two updates, so that the next one can be interrupted anywhere."""
        self._policy = self._learner.policy()
        self._policy.in_training = True
        self._checkpoint.tensors = {name: array.copy() for name, array in self._learner.tensors().items()}

    def _measure(self) -> bool:
        """Add a row to the metrics, keep a snapshot if that is wanted, and tell whether the run may go on."""
        self._report("measuring")
        checkpoint = self._checkpoint
        row = {"steps": checkpoint.steps, "seconds": round(checkpoint.seconds, 2), "time": round(time.time(), 2)}
        row |= self._meter.point(self._as_agent("the learner"), self._steps_since_last_distance())
        games = row.pop("games")  # It is the last column.
        checkpoint.metrics.append(row | self._statistics | {"games": games})

        if self.config.snapshots or self.folder.snapshots.is_dir():  # A resumed run goes on keeping them.
            self.folder.snapshots.mkdir(exist_ok=True)
            snapshot = self.folder.snapshots / f"{checkpoint.steps}.safetensors"
            self._files.write(save_agent_file, snapshot, self._policy, self.config.seed, checkpoint.steps)
        return self._ask_callback()

    def _steps_since_last_distance(self) -> int:
        """Return the steps since the distance from perfect play was last measured. For the last point, all count."""
        checkpoint = self._checkpoint
        if checkpoint.progress >= 1:
            return checkpoint.steps
        steps_with_a_distance = [row["steps"] for row in checkpoint.metrics if EXPLOITABILITY in row or REGRET in row]
        return checkpoint.steps - int(max(steps_with_a_distance, default=0))

    def _ask_callback(self) -> bool:
        """Show the newest measurement to the caller's callback, and tell whether the run may go on."""
        if self.config.callback is None:
            return True
        steps = self._checkpoint.steps
        newest_row = with_all_columns(self._checkpoint.metrics)[-1]
        policy = self._as_agent(f"{self.folder.path} at {steps:,} steps")
        with interruptible(), generators_kept():
            answer = self.config.callback(Progress(steps, newest_row, policy, self.config.seed))
        return goes_on(answer)

    def _as_agent(self, name: str) -> Agent:
        """Return the policy of the last whole update as an `Agent` of this name."""
        origin = self.config.code.origin if self.config.code else None
        player = player_of(self._policy, name, self.config.game, origin)
        return Agent(player, self.config.seed)

    def _save(self) -> None:
        self.folder.save(self.config, self._checkpoint)
        self._write_derived_files()

    def _write_derived_files(self) -> None:
        """Write the agent and the metrics, which follow from the checkpoint."""
        checkpoint = self._checkpoint
        self._files.write(save_agent_file, self.folder.agent, self._policy, self.config.seed, checkpoint.steps)
        if checkpoint.metrics:
            self._files.write(write_csv, self.folder.metrics, checkpoint.metrics)
            self._files.write(write_tensorboard, self.folder.tensorboard, checkpoint.metrics)
