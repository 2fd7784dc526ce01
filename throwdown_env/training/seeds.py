"""This module trains several seeds.

Each is an ordinary run, with a folder and a process of its own. Every seed's `run.json` is written before the first
begins, so a seed that has not begun resumes like any other.
"""

import os
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.progress import warn
from throwdown_env.support.workers import MAX_SEEDS, Ask, Job, Outcome, pickled_for_worker, run_jobs
from throwdown_env.training.config import Config
from throwdown_env.training.results import Callback, Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder, checked_budget
from throwdown_env.training.single import RUNS, Configure, prepared_run, start_new_run, train_once


class SeedsFailedError(InputError):
    """Some seeds failed. The others have ended, and are in `runs`."""

    runs: list[TrainingRun]


def _train_in_worker(
    configure: Configure, working_directory: Path, folder: Path, has_callback: bool, ask: Ask
) -> TrainingRun:
    """Train one seed, whose record lies in `folder`. The callback is the caller's, so the worker asks it."""
    os.chdir(working_directory)  # The arguments' paths start there, and the callback may since have left it.
    callback = ask if has_callback else None
    return train_once(partial(configure, callback=callback), folder, resume=True)


def _ask_callback(callback: Callback, progress: Progress) -> bool:
    """Pass a worker's measurement to the caller's callback, and tell whether that run is to go on."""
    with suppress(KeyboardInterrupt), signals.interruptible():
        return goes_on(callback(progress))
    # The callback was interrupted. If it raised that itself, its run ends as if it had said no. After a signal, every
    # run is about to be stopped and saved anyway, and a no would make this one play its final table first.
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
        first_seeds_config = replace(saved, seed=seeds[0])  # The record may be that of a later seed.
        return configure(first_seeds_config), budget
    raise errors[0]


def _completed_run(config: Config, folder: RunFolder) -> TrainingRun | None:
    """Return the run in this folder, or `None` if it has anything left to do."""
    if config.steps or config.seconds:  # This call adds to its budget.
        return None
    with suppress(InputError):  # The seed's own process tells of it.
        saved, checkpoint = folder.load()
        if folder.is_complete and checkpoint.progress >= 1 and saved == config:
            with prepared_run(config, folder, checkpoint) as run:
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
    configure: Configure,
    working_directory: Path,
    parent: RunFolder,
    seeds: list[int],
    at_once: int,
    callback: Callback | None,
) -> dict[int, Outcome]:
    """Train each of these seeds in a worker, and return their outcomes."""
    jobs = []
    for seed in seeds:
        configure_seed = partial(configure, seed=seed)
        work = partial(_train_in_worker, configure_seed, working_directory, parent.of_seed(seed).path, bool(callback))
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


def _collect_runs(
    outcomes: dict[int, Outcome], config: Config, parent: RunFolder, resume_command: str
) -> list[TrainingRun]:
    """Return the runs, in the order of their seeds.

    Raises:
        SeedsFailedError: A seed failed, or a signal stopped it that did not reach this process.
    """
    runs = []
    failures = []
    for seed, outcome in sorted(outcomes.items()):
        if outcome.result:
            folder = parent.of_seed(seed)  # A worker's own paths start from its working directory, which may differ.
            runs.append(replace(outcome.result, folder=folder.path, agent=config.agent_name(folder.agent)))
        if outcome.failure or outcome.was_stopped:
            cause = outcome.failure or "a signal stopped it"
            failures.append(f"  seed {seed}: {cause}")

    if signals.received():
        for seed, outcome in sorted(outcomes.items()):
            if outcome.failure:
                warn(printable(f"seed {seed} failed: {outcome.failure}"))
        warn(printable(f"Every seed is saved. To go on with all: {resume_command}"))
    elif failures:
        lines = [
            f"{len(failures)} of {len(outcomes)} seeds failed:",
            *failures,
            f"All that was learned is saved in {parent.path}. To try these again: {resume_command}",
        ]
        error = SeedsFailedError("\n".join(lines))
        error.runs = runs
        raise error
    return runs


def train_seeds(
    configure: Configure, out: Path | None, resume: bool, n_seeds: int, jobs: int | None
) -> list[TrainingRun]:
    """Make a run for each of several seeds, as `train` does with `seeds`."""
    n_seeds = whole_number("--seeds", n_seeds, 1, MAX_SEEDS)
    at_once = 1 if jobs is None else whole_number("--jobs", jobs, 1)
    working_directory = Path.cwd()
    parent = RunFolder(out or RUNS)
    with signals.deferred():
        if resume:
            config, budget = _resumed_config(configure, parent)
            checked_budget(config.steps, config.seconds)  # Each worker adds them to its own seed's.
        else:
            config, budget = start_new_run(configure, parent, bool(out))
            configure = partial(configure, steps=None, seconds=None)  # The budget will be in each seed's record.
        configure = partial(configure, callback=None)  # The callback stays in this process.

        # Before anything is written, refuse what cannot train or be sent to a worker. This run is never started.
        with prepared_run(config, parent, copy(budget)) as trial:
            config = trial.config  # It has the network's digest.
            pickled_for_worker(configure, "opponents and networks")
        if out is None:
            parent = RunFolder.claim(parent.path, config.game.name)

        seeds = range(config.seed, config.seed + n_seeds)
        outcomes = _prepare_folders(config, budget, parent, seeds, resume)
        waiting_seeds = [seed for seed in seeds if seed not in outcomes]
        if not waiting_seeds:
            raise InputError(
                f"the runs in {parent.path} have spent their budget: add --steps or --seconds, or more --seeds"
            )
        outcomes |= _run_workers(configure, working_directory, parent, waiting_seeds, at_once, config.callback)
        return _collect_runs(outcomes, config, parent, _resume_command(config, parent.path, n_seeds, at_once))
