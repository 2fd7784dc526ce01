"""One run of `train`: the checks, its folder, and the signals that stop it."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from throwdown_env.agents.agent import make_player
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.process import generators_kept, threads_kept
from throwdown_env.support.progress import report, warn
from throwdown_env.training.budget import Budget
from throwdown_env.training.plan import Plan, Request, make_plan, resumed_plan
from throwdown_env.training.results import Progress, TrainingRun
from throwdown_env.training.run_folder import Checkpoint, RunFolder

if TYPE_CHECKING:
    from throwdown_env.training.run import Run

RUNS = Path("runs")
_TRAINING_MODULES = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "threadpoolctl")


class Options(NamedTuple):
    """The arguments of `train` that may differ each time that a run goes on."""

    steps: int | None
    seconds: float | None
    device: str
    snapshots: bool
    callback: Callable[[Progress], Any] | None


@contextmanager
def built(plan: Plan, folder: RunFolder, start: Checkpoint, options: Options) -> Iterator["Run"]:
    """A run that is ready to train. It refuses what cannot be trained with, and writes nothing."""
    require_extra("train", "Training", *_TRAINING_MODULES)
    with ExitStack() as holding:
        with signals.interruptible():
            report("starting", start.budget.progress)
            for name in plan.opponents:  # A file or code that cannot play is refused before torch loads.
                make_player(plan.agent(name), plan.game)
            if options.device != "cpu" or plan.needs_torch:
                from throwdown_env.training.torch_model import require_device

                require_device(options.device)
            from throwdown_env.training.run import Run

            holding.enter_context(threads_kept())
            holding.enter_context(generators_kept())
            if plan.code:
                plan.code.require_trainable(plan.game.without_history)
            run = Run(plan, folder, start, options.device, options.callback, options.snapshots)
        yield run


def create(plan: Plan, folder: RunFolder, budget: Budget, device: str) -> None:
    """Write a new run's record, in a folder that is held."""
    limits = {"--steps": budget.step_limit, "--seconds": budget.time_limit}
    words = [str(word) for pair in limits.items() if pair[1] is not None for word in pair]
    folder.create(plan, budget, shlex.join([*plan.command(folder.path), *words]), device)


def train_once(request: Request, out: Path | None, resume: bool, options: Options) -> TrainingRun:
    folder = RunFolder(out or RUNS)  # A new folder in `RUNS` is made after all checks.
    with ExitStack() as holding:
        holding.enter_context(signals.deferred())
        if resume:
            folder.require_run()
            holding.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            saved, start = folder.load()
            plan = resumed_plan(saved, *request)
        else:
            if out:
                folder.require_unused()
            require_writable_folder(folder.path)
            plan = make_plan(*request)
            start = Checkpoint(Budget(step_limit=plan.recipe.steps))
        start.budget.allow(options.steps, options.seconds)
        # A run that was cut off after its last checkpoint still has its other files to write.
        if start.budget.progress >= 1 and folder.is_complete:
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")
        run = holding.enter_context(built(plan, folder, start, options))
        if not resume:
            run.folder = folder = folder if out else RunFolder.claim(RUNS, plan.game.name)
            holding.enter_context(folder.held())
            create(plan, folder, start.budget, options.device)
        return _carry_out(run, plan.resume_command(folder.path))


def _carry_out(run: "Run", again: str) -> TrainingRun:
    evaluation, is_interrupted = None, True
    try:
        with suppress(KeyboardInterrupt):
            if run.train():
                evaluation, is_interrupted = run.conclude(), False
    except OSError as error:
        raise InputError(f"{error}. To go on from the last checkpoint: {again}") from None
    result = run.result(evaluation, is_interrupted)
    if result.not_written:
        warn(printable(f"warning: not up to date: {', '.join(result.not_written)}. To write them: {again}"))
    if is_interrupted:
        warn(printable(f"Stopped and saved at {result.steps:,} steps. To go on: {again}"))
        if not signals.received():
            raise KeyboardInterrupt
    return result
