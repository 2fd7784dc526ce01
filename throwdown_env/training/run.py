"""A training run from start to finish: learn, measure, checkpoint, stop when asked."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from throwdown_env.agents.agent import make_agent
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.agents.names import handcrafted_names
from throwdown_env.evaluation.evaluate import Evaluation, evaluate
from throwdown_env.progress import listening, report
from throwdown_env.training import curve
from throwdown_env.training.learner import FeedForwardLearner, Learner
from throwdown_env.training.plan import Plan
from throwdown_env.training.recipes import RecurrentRecipe
from throwdown_env.training.recurrent_learner import RecurrentLearner
from throwdown_env.training.run_folder import Checkpoint, RunFolder

SECONDS_BETWEEN_CHECKPOINTS = 5
_POINTS_ON_THE_CURVE = 30
_GAMES_FOR_A_POINT = 2000
_GAMES_FOR_A_BASELINE = 10_000


def make_learner(plan: Plan, steps_done: int = 0) -> Learner:
    # One thread: these networks gain nothing from more, and a seed then gives the same agent on any count of cores.
    torch.set_num_threads(1)
    threadpool_limits(1)
    seed = int(np.random.SeedSequence([plan.seed, steps_done]).generate_state(1)[0])
    return (RecurrentLearner if isinstance(plan.recipe, RecurrentRecipe) else FeedForwardLearner)(plan, seed)


@contextmanager
def _ctrl_c_deferred() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, so that the update under way can finish. A second one acts at once."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)


class Run:
    def __init__(self, plan: Plan, folder: RunFolder, start: Checkpoint) -> None:
        self._plan, self._folder = plan, folder
        self._budget, self._metrics = start.budget, start.metrics
        self._learner = make_learner(plan, start.budget.steps)
        self._yardstick = [make_agent(name, plan.game) for name in plan.yardstick]
        if start.tensors:
            self._learner.restore(start.tensors)

    def train(self) -> bool:
        """Spend the budget. Returns false if Ctrl-C ended the run; it is saved either way."""
        budget = self._budget
        last_save, last_point = -np.inf, -np.inf
        self._folder.curve.unlink(missing_ok=True)  # It is drawn last, and so marks a run that is complete.
        with _ctrl_c_deferred() as interrupted:
            clock = None
            while budget.progress < 1 and not interrupted.is_set():
                budget.steps += self._learner.improve(budget.progress)
                if budget.progress >= last_point + 1 / _POINTS_ON_THE_CURVE:
                    self._measure()
                    last_point = budget.progress
                # The clock starts after the first round, in which the kernels may have to be compiled.
                now = time.monotonic()
                budget.seconds += now - (clock or now)
                clock = now
                if now >= last_save + SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    last_save = now
                report(
                    f"training: {budget.steps:,} steps, return {self._metrics[-1]['mean_return']:+.3f}",
                    budget.progress,
                )
            if budget.steps:
                if self._metrics[-1]["steps"] != budget.steps:
                    self._measure()
                self._save()
        return not interrupted.is_set()

    def _return_of(self, agent: object, games: int) -> tuple[float, float, float]:
        plan = self._plan
        games //= max(1, len(plan.yardstick))
        with listening(None):
            result = evaluate(plan.game, agent, self._yardstick, games=games, seed=plan.seed, optimum=False)
        return result.mean_return, *result.ci95

    def _measure(self) -> None:
        mean, low, high = self._return_of(self._learner.policy(), _GAMES_FOR_A_POINT)
        row = {
            "steps": self._budget.steps,
            "seconds": round(self._budget.seconds, 2),
            "time": round(time.time(), 2),
        }
        self._metrics.append(
            row | {"mean_return": mean, "ci95_low": low, "ci95_high": high} | self._learner.statistics()
        )

    def _save(self) -> None:
        folder, plan = self._folder, self._plan
        folder.save(plan, Checkpoint(self._budget, self._metrics, self._learner.tensors()))
        save_agent_file(folder.agent, self._learner.policy(), plan.seed, self._budget.steps)
        curve.write_csv(folder.metrics, self._metrics)
        curve.write_tensorboard(folder.tensorboard, self._metrics)

    def draw_curve(self, closing: Evaluation) -> None:
        plan = self._plan
        optimums = [match.optimum for match in closing.by_opponent if match.opponent in (None, *plan.yardstick)]
        optimum = None if None in optimums else float(np.mean(np.array(optimums)))
        baselines = {name: self._return_of(name, _GAMES_FOR_A_BASELINE)[0] for name in handcrafted_names(plan.game)}
        # No one policy need reach the best reply to several opponents at once.
        label = "best reply to each" if len(plan.yardstick) > 1 else "optimum"
        title = plan.game.name + (f" against {', '.join(plan.yardstick)}" if plan.yardstick else "")
        curve.write_plot(
            self._folder.curve, title, self._metrics, baselines, None if optimum is None else (label, optimum)
        )
