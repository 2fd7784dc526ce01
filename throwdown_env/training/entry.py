"""`train`, which the command calls."""

import os
import shlex
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from throwdown_env.agents.agent import make_player
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import truth
from throwdown_env.errors import InputError, InputTypeError, require_extra
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_writable_folder, user_path
from throwdown_env.support.progress import report, warn
from throwdown_env.training.plan import Budget, Plan, make_plan, resumed_plan
from throwdown_env.training.process import generators_kept, threads_kept
from throwdown_env.training.results import Progress, TrainingRun
from throwdown_env.training.run_folder import Checkpoint, RunFolder

if TYPE_CHECKING:
    from throwdown_env.training.run import Run

RUNS = Path("runs")
_TRAINING_MODULES = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "threadpoolctl")


def train(
    game: str | Game,
    *,
    opponent: Any = None,
    self_play: bool = False,
    past_copies: int | None = None,
    network: Any = None,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    device: Any = "cpu",
    callback: Callable[[Progress], Any] | None = None,
    **recipe: Any,
) -> TrainingRun:
    """Train an agent with masked PPO, as `throwdown train` does. It needs the `train` extra.

    It computes on one thread, and leaves the caller's thread counts and global random generators as they were. Ctrl-C,
    SIGTERM and SIGHUP first save the run, and then take their usual course.

    Args:
        game: A GAME. Its settings go here, and not into keywords.
        opponent: An AGENT, or a list from which each game draws one. Default: all five pickers, or `greedy`.
        self_play: The learner takes all seats; with opponents or past copies, in half of the games.
        past_copies: With `self_play`, also play this many earlier copies of the learner, up to 16.
        network: A built-in name. Default: the game's own network.
        steps: Stop after this many more learner steps. Default: the recipe's, unless `seconds` is given.
        seconds: Stop after this many more seconds of training.
        seed: With `steps`, it fixes the agent. Default: drawn, and recorded.
        out: The run folder, which must be new or empty. Default: a new one in `runs/`.
        resume: Go on with the run in `out`. What is left out comes from that run.
        device: The torch device that the network learns on. The games stay on the CPU.
        callback: It gets a `Progress` at every measurement, and ends the run by returning `False`.
        **recipe: Fields of the recipe, such as `entropy=(0.2, 0.05)`. `throwdown list` shows them all.

    Returns:
        The run, with its policy, metrics and folder.

    Raises:
        InputError: An argument is invalid, and nothing was written; or training failed, and the run is saved as of
            its last whole update.
    """
    resolved, resume = resolve_game(game), truth("resume", resume)
    if not isinstance(out, str | os.PathLike | None):
        raise InputTypeError(f"out must be the path of a folder, not {out!r}")
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    folder = RunFolder(RUNS if out is None else user_path(out))  # A new folder in `RUNS` is made after all checks.
    given = resolved, opponent, truth("self_play", self_play), past_copies, seed, network, recipe
    with ExitStack() as holding:
        holding.enter_context(signals.deferred())
        if resume:
            folder.require_run()
            holding.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            saved, start = folder.load()
            plan = resumed_plan(saved, *given)
        else:
            if out is not None:
                folder.require_unused()
            require_writable_folder(folder.path)
            plan = make_plan(*given)
            start = Checkpoint(Budget(step_limit=plan.recipe.steps))
        start.budget.allow(steps, seconds)
        # A run that was cut off after its last checkpoint still has its other files to write.
        if start.budget.progress >= 1 and folder.is_complete:
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")
        require_extra("train", "Training", *_TRAINING_MODULES)
        with signals.interruptible():
            report("starting", start.budget.progress)
            _check_and_load(plan, str(device))
            from throwdown_env.training.run import Run

            holding.enter_context(threads_kept())
            holding.enter_context(generators_kept())
            run = Run(plan, folder, start, str(device), callback)
        if not resume:
            run.folder = folder = RunFolder.claim(RUNS, resolved.name) if out is None else folder
            holding.enter_context(folder.held())
            limits = {"--steps": steps, "--seconds": seconds}
            words = [str(word) for pair in limits.items() if pair[1] is not None for word in pair]
            folder.create(plan, start.budget, shlex.join([*plan.command(folder.path), *words]), str(device))
        return _carry_out(run, plan.resume_command(folder.path))


def _check_and_load(plan: Plan, device: str) -> None:
    for name in plan.opponents:  # A file or code that cannot play is refused before torch loads.
        make_player(plan.agent(name), plan.game)
    if device != "cpu" or plan.needs_torch:
        from throwdown_env.training.torch_model import require_device

        require_device(device)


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
