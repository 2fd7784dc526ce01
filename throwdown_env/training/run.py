"""A training run from start to finish: learn, measure, checkpoint, stop when asked."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from throwdown_env.agents.agent import Agent, make_agent
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.agents.lookup import NamedPolicy
from throwdown_env.agents.player import Player
from throwdown_env.agents.user_code import Origin
from throwdown_env.core.recipe import RecurrentRecipe
from throwdown_env.evaluation.evaluate import Evaluation
from throwdown_env.evaluation.statistics import interval
from throwdown_env.support.process import generators_kept, seed_generators, use_one_thread
from throwdown_env.support.progress import report, warn
from throwdown_env.support.signals import interruptible
from throwdown_env.training import curve
from throwdown_env.training.distance import DistanceMeter
from throwdown_env.training.feed_forward_learner import FeedForwardLearner
from throwdown_env.training.learner import Learner
from throwdown_env.training.measuring import Meter, oracle_for_curve
from throwdown_env.training.model import DivergedError
from throwdown_env.training.plan import Plan
from throwdown_env.training.results import GAMES_FOR_THE_TABLE, Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder

SECONDS_BETWEEN_CHECKPOINTS = 5
_POINTS_ON_THE_CURVE = 30
_GAMES_FOR_A_POINT = 2000
_GAMES_FOR_A_BASELINE = 10_000
# Each kind of evaluation may take this many seconds, and this share of the time spent learning.
_SECONDS_FOR_POINTS, _SHARE_FOR_POINTS = 2, 0.1
_SECONDS_FOR_THE_TABLE, _SHARE_FOR_THE_TABLE = 8, 0.25
_SECONDS_FOR_OPTIMUMS, _SHARE_FOR_OPTIMUMS = 15, 0.25
_SECONDS_FOR_BASELINES, _SHARE_FOR_BASELINES = 2, 0.1
_SECONDS_FOR_A_PRESET = 600  # So that its final table does not depend on the machine's speed.


def make_learner(plan: Plan, steps_done: int = 0, device: str = "cpu") -> Learner:
    kind: Callable[[Plan, int, str], Learner] = FeedForwardLearner
    if isinstance(plan.recipe, RecurrentRecipe):
        from throwdown_env.training.recurrent_learner import RecurrentLearner  # Only this one needs torch.

        kind = RecurrentLearner
    use_one_thread()
    seed = int(np.random.SeedSequence([plan.seed, steps_done]).generate_state(1)[0])
    seed_generators(seed)
    return kind(plan, seed, device)


class Run:
    """A learner, its measurements and its files.

    Attributes:
        folder: Where it is saved.
        not_measured: What `conclude` had no time for, in words.
        not_written: The files that lag behind the checkpoint.
    """

    def __init__(
        self,
        plan: Plan,
        folder: RunFolder,
        start: Checkpoint,
        device: str = "cpu",
        callback: Callable[[Progress], Any] | None = None,
        keeps_snapshots: bool = False,
    ) -> None:
        self._plan, self.folder, self._callback = plan, folder, callback
        self._budget, self._metrics = start.budget, start.metrics
        self._learner = make_learner(plan, start.budget.steps, device)
        self._evaluation_opponents = [make_agent(plan.agent(name), plan.game) for name in plan.evaluation_opponents]
        self._oracle = oracle_for_curve(plan.game, plan.evaluation_opponents)
        self._distance = None if self._oracle else DistanceMeter(plan.game, plan.seed, plan.self_play)
        self._keeps_snapshots = keeps_snapshots or folder.snapshots.is_dir()
        if start.tensors:
            self._learner.restore(start.tensors)
        self._copy_learner()
        self._statistics: dict[str, float] = {}
        self._meter, self._seconds_learning = Meter(plan.game, plan.seed, _SECONDS_FOR_POINTS), 0.0
        self.not_measured: list[str] = []
        self.not_written: set[Path] = set()

    def _copy_learner(self) -> None:
        """Copy the learner between two updates, so that the next one can be interrupted anywhere."""
        self._policy = self._learner.policy()
        self._tensors = {name: array.copy() for name, array in self._learner.tensors().items()}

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
                f"{error} after {self._budget.steps:,} steps. The run is saved as it was then, in {self.folder.path}. "
                "A lower learning_rate may help"
            ) from None
        except Exception:
            with suppress(OSError):
                self._save()
            raise
        self._save()
        return True

    def _spend_budget(self) -> None:
        budget = self._budget
        last_save, last_point, clock = -np.inf, -np.inf, None
        is_wanted = True
        while is_wanted and budget.progress < 1:
            self._report("training")
            self._improve()
            if budget.progress >= last_point + 1 / _POINTS_ON_THE_CURVE:
                is_wanted, last_point = self._measure(), budget.progress
            # The clock starts after the first round, in which the kernels may have to be compiled.
            now = time.monotonic()
            budget.seconds += now - (clock or now)
            clock = now
            if now >= last_save + SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                last_save = now
        if not self._metrics or self._metrics[-1]["steps"] != budget.steps:
            self._measure()

    def _report(self, doing: str) -> None:
        latest = self._metrics[-1]["mean_return"] if self._metrics else math.nan
        shown = "" if math.isnan(latest) else f", return {latest:+.3f}"
        report(f"{doing}: {self._budget.steps:,} steps{shown}", self._budget.progress)

    def _improve(self) -> None:
        start = time.monotonic()
        with interruptible():
            steps = self._learner.improve(self._budget.progress)
        self._budget.steps += steps
        self._copy_learner()
        self._statistics = self._learner.statistics
        seconds = time.monotonic() - start
        self._seconds_learning += seconds
        self._meter.seconds += _SHARE_FOR_POINTS * seconds
        if self._distance:
            self._distance.earn(seconds)

    def _evaluate(self, meter: Meter, agent: Any, games: int, share: float) -> Evaluation | None:
        """None unless every opponent was played, since a mean over some of them would be another figure."""
        n_matches = max(1, len(self._evaluation_opponents))
        with interruptible():
            result = meter.evaluate(agent, self._evaluation_opponents, games // n_matches, share)
        return result if result and len(result.by_opponent) == n_matches else None

    def _point(self, share: float) -> tuple[list[float], int]:
        """The return and its interval, then with an oracle the regret and its; and the number of games."""
        if self._oracle is None:
            result = self._evaluate(self._meter, self._policy, _GAMES_FOR_A_POINT, share)
            return ([result.mean_return, *result.ci95], result.games) if result else ([math.nan] * 3, 0)
        opponent = next(iter(self._evaluation_opponents), None)
        with interruptible():
            tally = self._meter.regret(self._oracle, self._policy, opponent, _GAMES_FOR_A_POINT, share)
        if tally is None:
            return [math.nan] * 6, 0
        means = float(tally.returns.mean()), float(tally.regrets.mean())
        return [means[0], *interval(tally.returns), means[1], *tally.ci95], tally.games

    def _measure(self) -> bool:
        """Add a row to the metrics. Returns whether the run is to go on."""
        self._report("measuring")
        figures, games = self._point(0.5 if self._budget.progress < 1 else 1)
        row = {"steps": self._budget.steps, "seconds": round(self._budget.seconds, 2), "time": round(time.time(), 2)}
        row |= dict(zip((*curve.RETURN, *curve.REGRET), figures, strict=False))
        if self._distance:
            with interruptible():
                row |= self._distance.measure(self._as_agent("the learner"), self._budget.progress)
        self._metrics.append(row | self._statistics | {"games": games})
        steps, seed = self._budget.steps, self._plan.seed
        if self._keeps_snapshots:
            self.folder.snapshots.mkdir(exist_ok=True)
            self._write(save_agent_file, self.folder.snapshots / f"{steps}.safetensors", self._policy, seed, steps)
        if self._callback is None:
            return True
        policy = self._as_agent(f"{self.folder.path} at {steps:,} steps")
        with interruptible(), generators_kept():
            return goes_on(self._callback(Progress(steps, curve.filled(self._metrics)[-1], policy, seed)))

    def _as_agent(self, name: str) -> Agent:
        origin = self._plan.code.origin if self._plan.code else Origin()
        return Agent(Player(NamedPolicy(name, self._policy, origin), self._plan.game), self._plan.seed)

    def result(self, evaluation: Evaluation | None, is_interrupted: bool) -> TrainingRun:
        budget, agent = self._budget, self._plan.agent_name(self.folder.agent)
        return TrainingRun(
            self._as_agent(agent),
            agent,
            self.folder.path,
            budget.steps,
            budget.seconds,
            self._plan.seed,
            curve.filled(self._metrics),
            budget.progress >= 1 and not is_interrupted,
            evaluation,
            self.not_measured,
            sorted(map(str, self.not_written)),
        )

    def _write(self, write: Callable[..., None], path: Path, *contents: Any) -> None:
        """For all but the checkpoint. On Windows a file cannot be replaced while another program has it open."""
        try:
            write(path, *contents)
            self.not_written.discard(path)
        except OSError as error:
            if path not in self.not_written:
                warn(f"warning: cannot write {path} for now ({error.strerror or error}); the checkpoint is saved")
            self.not_written.add(path)

    def _save(self) -> None:
        self.folder.save(self._plan, Checkpoint(self._budget, self._metrics, self._tensors))
        self._write_from_checkpoint()

    def _write_from_checkpoint(self) -> None:
        self._write(save_agent_file, self.folder.agent, self._policy, self._plan.seed, self._budget.steps)
        if self._metrics:
            self._write(curve.write_csv, self.folder.metrics, self._metrics)
            self._write(curve.write_tensorboard, self.folder.tensorboard, self._metrics)

    def conclude(self) -> Evaluation | None:
        """After `train`: measure the agent, draw the curve, and try again what could not be written.

        Returns:
            The matches of the final table that there was time for, or None if there are none.

        Raises:
            KeyboardInterrupt: At a signal. The run is saved, and can be concluded later.
        """
        plan, learning = self._plan, self._seconds_learning
        extra = plan.is_usual * _SECONDS_FOR_A_PRESET
        for_matches = _SECONDS_FOR_THE_TABLE + _SHARE_FOR_THE_TABLE * learning + extra
        for_optimums = _SECONDS_FOR_OPTIMUMS + _SHARE_FOR_OPTIMUMS * learning + extra
        meter = Meter(plan.game, plan.seed + 1, for_matches, shows_progress=True)
        loaded = dict(zip(plan.evaluation_opponents, self._evaluation_opponents, strict=True))
        opponents = [loaded.get(name, name) for name in plan.final_opponents]
        with interruptible():
            result = meter.evaluate(self._policy, opponents, GAMES_FOR_THE_TABLE, optimum_seconds=for_optimums)
        self.not_measured += meter.skipped
        self._draw_curve(result, meter)
        if self.not_written:
            self._write_from_checkpoint()
        if not self.not_written:
            self.folder.incomplete.unlink(missing_ok=True)
        return result and replace(result, agent=plan.agent_name(self.folder.agent))

    def _baselines(self) -> dict[str, tuple[float, str]]:
        plan, names, baselines = self._plan, self._plan.game.spec.agents, {}
        meter = Meter(plan.game, plan.seed, _SECONDS_FOR_BASELINES + _SHARE_FOR_BASELINES * self._seconds_learning)
        for index, name in enumerate(names):
            report(f"saved; measuring {name} for the curve", index / len(names))
            if result := self._evaluate(meter, name, _GAMES_FOR_A_BASELINE, 1 / (len(names) - index)):
                note = f" ± {result.ci95[1] - result.mean_return:.3f},\n{result.games:,} games"
                is_short = result.games + len(plan.evaluation_opponents) < _GAMES_FOR_A_BASELINE
                baselines[name] = result.mean_return, note * is_short
            else:
                self.not_measured.append(f"the curve's baseline {name}")
        return baselines

    def _best(self, final: Evaluation | None, meter: Meter) -> tuple[str, float] | None:
        """The most that one policy can win from the evaluation opponents, with its label."""
        names = self._plan.evaluation_opponents
        if len(names) > 1:
            with interruptible():
                label, value = "best response to the mix", meter.optimum_against_mix(self._evaluation_opponents)
        else:
            known = {match.opponent: match.optimum for match in final.by_opponent} if final else {}
            label, value = "optimum", known.get(names[0] if names else None)
        return None if value is None else (label, value)

    def _draw_curve(self, final: Evaluation | None, meter: Meter) -> None:
        plan, best = self._plan, self._best(final, meter)
        title = plan.game.name + (
            f" against {', '.join(plan.evaluation_opponents)}" if plan.evaluation_opponents else ""
        )
        self._write(curve.write_plot, self.folder.curve, title, self._metrics, self._baselines(), best)
