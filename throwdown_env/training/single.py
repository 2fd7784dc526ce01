"""One run of `train`: the checks, its folder, and the signals that stop it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_file import has_sample_outputs, load_agent_file
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.process import generators_kept, threads_kept
from throwdown_env.support.progress import report, warn
from throwdown_env.training.config import Config
from throwdown_env.training.results import TrainingRun
from throwdown_env.training.run_folder import Checkpoint, RunFolder

if TYPE_CHECKING:
    from throwdown_env.training.loop import Run

RUNS = Path("runs")
_TRAINING_MODULES = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "threadpoolctl")


Configure = Callable[..., Config]  # `make_config` with the arguments of `train`. It takes a saved config, or None.


def _with_checked_network(config: Config, folder: RunFolder, start: Checkpoint) -> Config:
    """Refuse a user's network that cannot train, or is not the one that the run has trained. Note its digest."""
    code = config.code
    assert code
    game = config.game.without_history
    code.require_trainable(game)
    digest = code.digest(game)
    if not start.steps:
        return replace(config, network_digest=digest)
    before = config.network_digest or ""
    is_same_code = digest == before.rpartition("+")[2]
    if has_sample_outputs(folder.agent):
        load_agent_file(folder.agent, config.game, code)  # It refuses code that computes something else.
    elif before and not is_same_code:
        raise InputError(
            f"cannot resume with another network: {code.label} has changed since the run in {folder.path} trained it. "
            "Name the class as it was then, or train the new one in a run of its own"
        )
    if is_same_code:
        return config
    # It may play as before but learn otherwise, as with more dropout. Then `compare` must keep this run apart.
    return replace(config, network_digest=f"{before}+{digest}")


@contextmanager
def built(config: Config, folder: RunFolder, start: Checkpoint) -> Iterator["Run"]:
    """A run that is ready to train. It refuses what cannot be trained with, and writes nothing."""
    require_extra("train", "Training", *_TRAINING_MODULES)
    with ExitStack() as holding:
        with signals.interruptible():
            report("starting", start.progress)
            for name in config.opponents:  # A file or code that cannot play is refused before torch loads.
                make_player(config.agent(name), config.game)
            if config.device != "cpu" or config.needs_torch:
                from throwdown_env.training.torch_model import require_device

                require_device(config.device)
            from throwdown_env.training.loop import Run

            holding.enter_context(threads_kept())
            holding.enter_context(generators_kept())
            if config.code:
                config = _with_checked_network(config, folder, start)
            run = Run(config, folder, start)
        yield run


def begin(configure: Configure, folder: RunFolder, is_named: bool) -> tuple[Config, Checkpoint]:
    if is_named:
        folder.require_unused()
    require_writable_folder(folder.path)
    config = configure(None)
    (start := Checkpoint(step_limit=config.recipe.steps)).allow(config.steps, config.seconds)
    return config, start


def train_once(configure: Configure, out: Path | None, resume: bool) -> TrainingRun:
    folder = RunFolder(out or RUNS)  # A new folder in `RUNS` is made after all checks.
    with ExitStack() as holding:
        holding.enter_context(signals.deferred())
        if resume:
            folder.require_run()
            holding.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            saved, start = folder.load()
            config = configure(saved)
            start.allow(config.steps, config.seconds)
        else:
            config, start = begin(configure, folder, bool(out))
        # A run that was cut off after its last checkpoint still has its other files to write.
        if start.progress >= 1 and folder.is_complete:
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")
        run = holding.enter_context(built(config, folder, start))
        if not resume:
            run.folder = folder = folder if out else RunFolder.claim(RUNS, config.game.name)
            holding.enter_context(folder.held())
            folder.create(run.config, start)
        return _train_and_conclude(run, config.resume_command(folder.path))


def _train_and_conclude(run: "Run", again: str) -> TrainingRun:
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
