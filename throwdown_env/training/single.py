"""This module carries out one run of `train`: the checks, the run's folder, and the signals that stop it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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

RUNS = Path("runs")  # A run that is given no folder gets a new one in here.
_TRAINING_MODULES = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "threadpoolctl")

# This is `make_config` with the arguments of `train`. It takes the saved config of a run that is resumed, or None.
# Workers get this in place of a config, since each must first read the saved one of its own seed.
Configure = Callable[..., Config]


def train_once(configure: Configure, out: Path | None, resume: bool) -> TrainingRun:
    """Train one seed in the folder `out`, or else in a new one. With `resume`, go on with the run that is there."""
    folder = RunFolder(out or RUNS)
    with ExitStack() as until_the_end:
        until_the_end.enter_context(signals.deferred())
        if resume:
            folder.require_run()
            until_the_end.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            saved_config, start = folder.load()
            config = configure(saved_config)
            start.allow(config.steps, config.seconds)
        else:
            config, start = start_new_run(configure, folder, is_named=out is not None)
        # A run that was cut off after its last checkpoint still has its other files to write.
        if start.progress >= 1 and folder.is_complete:
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")

        run = until_the_end.enter_context(prepared_run(config, folder, start))
        if not resume:  # A new folder is made only after all checks.
            if out is None:
                folder = RunFolder.claim(folder.path, config.game.name)
                run.folder = folder  # Until here, it had only the parent.
            until_the_end.enter_context(folder.held())
            folder.create(run.config, start)
        return _train_and_conclude(run)


def start_new_run(configure: Configure, folder: RunFolder, is_named: bool) -> tuple[Config, Checkpoint]:
    """Check the folder of a new run, and return the run's config and an empty checkpoint with its budget.

    `is_named` tells whether the user has chosen the folder. If not, it is the one in which a new folder will be made.
    """
    if is_named:
        folder.require_unused()
    require_writable_folder(folder.path)
    config = configure(None)
    start = Checkpoint(step_limit=config.recipe.steps)
    start.allow(config.steps, config.seconds)
    return config, start


@contextmanager
def prepared_run(config: Config, folder: RunFolder, start: Checkpoint) -> Iterator["Run"]:
    """Yield a run that is ready to train. Refuse what cannot be trained with, and write nothing.

    A run sets the process's numbers of threads and seeds its global generators. Leaving the context puts them back.
    """
    require_extra("train", "Training", *_TRAINING_MODULES)
    with ExitStack() as until_the_end:
        with signals.interruptible():
            report("starting", start.progress)
            for name in config.opponents:  # A file or code that cannot play is refused before torch loads.
                make_player(config.agent(name), config.game)
            if config.device != "cpu" or config.needs_torch:
                from throwdown_env.training.torch_model import require_device

                require_device(config.device)
            from throwdown_env.training.loop import Run

            until_the_end.enter_context(threads_kept())
            until_the_end.enter_context(generators_kept())
            config = _with_checked_network(config, folder, start)
            run = Run(config, folder, start)
        yield run


def _with_checked_network(config: Config, folder: RunFolder, start: Checkpoint) -> Config:
    """Refuse a user's network that cannot train, or is not the one that the run has trained. Note its digest.

    An agent file holds the network's outputs for some sample inputs. The code may be edited as long as it still gives
    those. If the file holds none, the digest of the code must be the same.
    """
    code = config.code
    if code is None:
        return config
    game = config.game.without_history
    code.require_trainable(game)
    digest = code.digest(game)
    if start.steps == 0:
        return replace(config, network_digest=digest)

    earlier_digests = config.network_digest or ""
    last_digest = earlier_digests.split("+")[-1]
    is_same_code = digest == last_digest
    if has_sample_outputs(folder.agent):
        load_agent_file(folder.agent, config.game, code)  # It refuses code that computes something else.
    elif earlier_digests and not is_same_code:
        raise InputError(
            f"cannot resume with another network: {code.label} has changed since the run in {folder.path} trained it. "
            "Name the class as it was then, or train the new one in a run of its own"
        )
    if is_same_code:
        return config
    # It may play as before but learn otherwise, as with more dropout. Then `td.compare` must keep this run apart.
    return replace(config, network_digest=f"{earlier_digests}+{digest}")


def _train_and_conclude(run: "Run") -> TrainingRun:
    """Train and measure. If the run stops early or a file is not written, tell the user how to go on."""
    evaluation = None
    try:
        is_interrupted = not run.train()
        if not is_interrupted:
            evaluation = run.conclude()
    except KeyboardInterrupt:
        is_interrupted = True
    except OSError as error:
        resume_command = run.config.resume_command(run.folder.path)
        raise InputError(f"{error}. To go on from the last checkpoint: {resume_command}") from error

    result = run.result(evaluation, is_interrupted)
    resume_command = run.config.resume_command(result.folder)
    if result.not_written:
        files = ", ".join(result.not_written)
        warn(printable(f"warning: not up to date: {files}. To write them: {resume_command}"))
    if is_interrupted:
        warn(printable(f"Stopped and saved at {result.steps:,} steps. To go on: {resume_command}"))
        # A signal takes its course when `signals.deferred` ends. Without one, a user's code raised the interrupt.
        if not signals.received():
            raise KeyboardInterrupt
    return result
