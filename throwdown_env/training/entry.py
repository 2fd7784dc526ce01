"""This module has `train`, which makes a run for one seed or for each of several.

Each of several is an ordinary run, with a folder and a process of its own. Every seed's `run.json` is written before
the first begins, so a seed that has not begun resumes like any other.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import truth, whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.files import user_path
from throwdown_env.support.progress import warn
from throwdown_env.support.workers import MAX_SEEDS, Ask, Job, Outcome, pickled_for_worker, run_jobs
from throwdown_env.training.config import Config, make_config
from throwdown_env.training.results import Callback, Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder
from throwdown_env.training.single import RUNS, Configure, begin, built, train_once

if TYPE_CHECKING:
    import torch


class SeedsFailedError(InputError):
    """Some seeds failed. The others have ended, and are in `runs`."""

    runs: list[TrainingRun]


def _train_in_worker(configure: Configure, folder: Path, has_callback: bool, ask: Ask) -> TrainingRun:
    """Train one seed, whose record lies in `folder`. The callback is the caller's, so the worker asks it."""
    callback = ask if has_callback else None
    return train_once(partial(configure, callback=callback), folder, resume=True)


def _ask_callback(callback: Callback, progress: Progress) -> bool:
    """Pass a worker's measurement to the caller's callback, and tell whether that run is to go on."""
    with suppress(KeyboardInterrupt), signals.interruptible():
        return goes_on(callback(progress))
    # The callback was interrupted. After a signal, every run is about to be stopped and saved anyway.
    return bool(signals.received())


def _resumed_config(configure: Configure, parent: RunFolder) -> tuple[Config, Checkpoint]:
    """Return the first seed's config, and the budget that the seeds began with. A damaged seed stops no other."""
    seeds = parent.seeds()
    if not seeds:
        message = f"there are no seeds to resume in {parent.path}"
        if parent.record.exists():
            message += ": it is a single run, so leave out --seeds"
        raise InputError(message)
    errors = []
    for seed in seeds:
        try:
            saved, budget = parent.of_seed(seed).read_record()
        except InputError as error:
            errors.append(error)
            continue
        return configure(replace(saved, seed=seeds[0])), budget
    raise errors[0]


def _completed_run(config: Config, folder: RunFolder) -> TrainingRun | None:
    """Return the run in this folder, or `None` if it has anything left to do."""
    if config.steps or config.seconds:  # This call adds to its budget.
        return None
    with suppress(InputError):  # The seed's own process tells of it.
        saved, checkpoint = folder.load()
        if folder.is_complete and checkpoint.progress >= 1 and saved == config:
            with built(config, folder, checkpoint) as run:
                return run.result(None, False)
    return None


def _prepare_folders(
    config: Config, budget: Checkpoint, parent: RunFolder, seeds: range, resume: bool
) -> dict[int, Outcome]:
    """Write the record of each seed that has none. Return the outcomes of the seeds that are complete already."""
    outcomes = {}
    for seed in seeds:
        seed_config = replace(config, seed=seed)
        folder = parent.of_seed(seed)
        if resume and folder.record.exists():
            run = _completed_run(seed_config, folder)
            if run is not None:
                outcomes[seed] = Outcome(run)
        else:
            folder.require_unused()
            with folder.held():
                folder.create(seed_config, budget)
    return outcomes


def _run_workers(
    configure: Configure, parent: RunFolder, seeds: list[int], at_once: int, callback: Callback | None
) -> dict[int, Outcome]:
    """Train each of these seeds in a worker, and return their outcomes."""
    jobs = []
    for seed in seeds:
        configure_seed = partial(configure, seed=seed)
        work = partial(_train_in_worker, configure_seed, parent.of_seed(seed).path, bool(callback))
        jobs.append(Job(f"seed {seed}", work))
    answer = partial(_ask_callback, callback) if callback else None
    outcomes = run_jobs(jobs, at_once, answer)
    return dict(zip(seeds, outcomes, strict=True))


def _resume_command(config: Config, parent: Path, n_seeds: int, at_once: int) -> str:
    command = config.resume_command(parent)
    if config.fits_command_line:
        command += f" --seeds {n_seeds}"
        if at_once > 1:
            command += f" --jobs {at_once}"
    return command


def _collect_runs(outcomes: dict[int, Outcome], parent: Path, resume_command: str) -> list[TrainingRun]:
    """Return the runs, in the order of their seeds.

    Raises:
        SeedsFailedError: A seed failed, or a signal stopped it that did not reach this process.
    """
    runs = []
    failures = []
    for seed, outcome in sorted(outcomes.items()):
        if outcome.result:
            runs.append(outcome.result)
        if outcome.failure or outcome.was_stopped:
            cause = outcome.failure or "a signal stopped it"
            failures.append(f"  seed {seed}: {cause}")

    if signals.received():
        warn(printable(f"Every seed is saved. To go on with all: {resume_command}"))
    elif failures:
        lines = [
            f"{len(failures)} of {len(outcomes)} seeds failed:",
            *failures,
            f"All that was learned is saved in {parent}. To try these again: {resume_command}",
        ]
        error = SeedsFailedError("\n".join(lines))
        error.runs = runs
        raise error
    return runs


def _train_seeds(
    configure: Configure, out: Path | None, resume: bool, n_seeds: int, jobs: int | None
) -> list[TrainingRun]:
    """Make a run for each of several seeds, as `train` does with `seeds`."""
    n_seeds = whole_number("--seeds", n_seeds, 1, MAX_SEEDS)
    at_once = 1 if jobs is None else whole_number("--jobs", jobs, 1)
    parent = RunFolder(out or RUNS)
    with signals.deferred():
        if resume:
            config, budget = _resumed_config(configure, parent)
            Checkpoint().allow(config.steps, config.seconds)  # This only checks them. Each worker adds them.
        else:
            config, budget = begin(configure, parent, bool(out))
            configure = partial(configure, steps=None, seconds=None)  # The budget will be in each seed's record.
        configure = partial(configure, callback=None)  # The callback stays in this process.

        # A trial run refuses what cannot train, before anything is written.
        with built(config, parent, replace(budget)) as trial:
            config = trial.config
            pickled_for_worker(configure, "opponents and networks")
        if out is None:
            parent = RunFolder.claim(RUNS, config.game.name)

        seeds = range(config.seed, config.seed + n_seeds)
        outcomes = _prepare_folders(config, budget, parent, seeds, resume)
        waiting_seeds = [seed for seed in seeds if seed not in outcomes]
        if not waiting_seeds:
            raise InputError(
                f"the runs in {parent.path} have spent their budget: add --steps or --seconds, or more --seeds"
            )
        outcomes |= _run_workers(configure, parent, waiting_seeds, at_once, config.callback)
        return _collect_runs(outcomes, parent.path, _resume_command(config, parent.path, n_seeds, at_once))


@overload
def train(game: str | Game, *, seeds: None = None, **arguments: Any) -> TrainingRun: ...


@overload
def train(game: str | Game, *, seeds: int, **arguments: Any) -> list[TrainingRun]: ...


def train(
    game: str | Game,
    *,
    opponent: object = None,
    self_play: bool = False,
    past_copies: int | None = None,
    network: str | type | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    snapshots: bool = False,
    device: "str | torch.device" = "cpu",
    callback: Callable[[Progress], object] | None = None,
    **recipe: Any,
) -> TrainingRun | list[TrainingRun]:
    """Train an agent with masked PPO, as `throwdown train` does. It needs the `train` extra.

    It computes on one thread, and leaves the caller's thread counts and global random generators as they were. Ctrl-C,
    SIGTERM and SIGHUP first save the run, and then take their usual course.

    Args:
        game: A GAME. Its settings go here, and not into keywords.
        opponent: An AGENT, or a list from which each game draws one. Default: all five pickers, or `greedy`.
        self_play: The learner takes all seats; with opponents or past copies, in half of the games.
        past_copies: With `self_play`, also play this many earlier copies of the learner, up to 16.
        network: A built-in name, or your own: a `torch.nn.Module` class that is called as `(n_inputs, n_actions)` and
            maps observations to logits and values, a subclass of `MaskableRecurrentPolicy`, or either as
            `file.py:name`. Default: the game's own network.
        steps: Stop after this many more learner steps. Default: the recipe's, unless `seconds` is given.
        seconds: Stop after this many more seconds of training.
        seed: With `steps`, it fixes the agent. Default: drawn, and recorded.
        seeds: Make this many runs, with the seeds from `seed` on, in `out/seed-N`. Each has a process of its own.
        jobs: With `seeds`, how many run at once. Default: 1.
        out: The run folder, which must be new or empty. Default: a new one in `runs/`.
        resume: Go on with the run in `out`. What is left out comes from that run.
        snapshots: Keep the agent of every measurement in the folder `snapshots`.
        device: The torch device that the network learns on. The games stay on the CPU.
        callback: It gets a `Progress` at every measurement, and ends the run by returning `False`.
        **recipe: Fields of the recipe, such as `entropy=(0.2, 0.05)`. `throwdown list` shows them all.

    Returns:
        The run, with its policy, metrics and folder. With `seeds`, a list of them.

    Raises:
        InputError: An argument is invalid, and nothing was written; or training failed, and the run is saved as of
            its last whole update. A seed that fails stops no other: the error comes last, with the others as `runs`.
    """
    game = resolve_game(game)
    resume = truth("resume", resume)
    if not isinstance(out, str | os.PathLike | None):
        raise InputTypeError(f"out must be the path of a folder, not {out!r}")
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")

    configure = partial(
        make_config,
        game,
        opponent=opponent,
        self_play=truth("self_play", self_play),
        past_copies=past_copies,
        seed=seed,
        network=network,
        recipe=recipe,
        steps=steps,
        seconds=seconds,
        device=str(device),
        snapshots=truth("snapshots", snapshots),
        callback=callback,
    )
    folder = None if out is None else user_path(out)
    if seeds is not None:
        return _train_seeds(configure, folder, resume, seeds, jobs)
    if jobs is not None:
        raise InputError("--jobs goes with --seeds")
    return train_once(configure, folder, resume)
