"""`train`, for one seed or several. Each of several is an ordinary run, with a folder and a process of its own.

Every seed's `run.json` is written before the first begins, so a seed that has not begun resumes like any other.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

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
from throwdown_env.training.results import Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder
from throwdown_env.training.single import RUNS, Configure, begin, built, train_once


class SeedsFailedError(InputError):
    """Some seeds failed. The others have ended, and are in `runs`."""

    runs: list[TrainingRun]


def _train_one(configure: Configure, out: Path, has_callback: bool, ask: Ask) -> TrainingRun:
    return train_once(partial(configure, callback=ask if has_callback else None), out, True)


def _stored(configure: Configure, parent: RunFolder) -> tuple[Config, Checkpoint]:
    """The first seed's config, and the budget that the seeds began with. A damaged seed stops no other."""
    if not (found := parent.seeds()):
        advice = ": it is a single run, so leave out --seeds" * parent.record.exists()
        raise InputError(f"there are no seeds to resume in {parent.path}{advice}")
    errors = []
    for seed in found:
        try:
            saved, budget = parent.of_seed(seed).read_record()
        except InputError as error:
            errors.append(error)
            continue
        return configure(replace(saved, seed=found[0])), budget
    raise errors[0]


def _if_complete(config: Config, folder: RunFolder) -> TrainingRun | None:
    with suppress(InputError):  # The seed's own process tells of it.
        saved, start = folder.load()
        if folder.is_complete and start.progress >= 1 and saved == config:
            with built(config, folder, start) as run:
                return run.result(None, False)
    return None


def _ask_callback(callback: Callable[[Progress], Any], progress: Progress) -> bool:
    """Pass a worker's measurement to the caller's callback. Returns whether that run is to go on."""
    with suppress(KeyboardInterrupt), signals.interruptible():
        return goes_on(callback(progress))
    return bool(signals.received())  # Every run is then about to be stopped.


def _concluded(outcomes: dict[int, Outcome], parent: Path, again: str) -> list[TrainingRun]:
    runs = [outcome.result for outcome in outcomes.values() if outcome.result]
    if signals.received():
        warn(printable(f"Every seed is saved. To go on with all: {again}"))
        return runs
    failures = [
        f"\n  seed {seed}: {outcome.failure or 'a signal stopped it'}"
        for seed, outcome in outcomes.items()
        if outcome.failure or outcome.was_stopped
    ]
    if failures:
        error = SeedsFailedError(
            f"{len(failures)} of {len(outcomes)} seeds failed:{''.join(failures)}\n"
            f"All that was learned is saved in {parent}. To try these again: {again}"
        )
        error.runs = runs
        raise error
    return runs


def train_seeds(configure: Configure, out: Path | None, resume: bool, n_seeds: Any, jobs: Any) -> list[TrainingRun]:
    n_seeds = whole_number("--seeds", n_seeds, 1, MAX_SEEDS)
    jobs, parent = whole_number("--jobs", 1 if jobs is None else jobs, 1), RunFolder(out or RUNS)
    with signals.deferred():
        config, budget = _stored(configure, parent) if resume else begin(configure, parent, bool(out))
        Checkpoint().allow(config.steps, config.seconds)
        # A new run's budget is in each seed's record, and the callback stays in this process.
        configure = partial(configure, callback=None, **({} if resume else {"steps": None, "seconds": None}))
        with built(config, parent, replace(budget)) as trial:
            config = trial.config
            pickled_for_worker(configure, "opponents and networks")
        parent = parent if out else RunFolder.claim(RUNS, config.game.name)
        outcomes: dict[int, Outcome] = {}
        waiting: dict[int, Job] = {}
        for seed in range(config.seed, config.seed + n_seeds):
            own_config, folder = replace(config, seed=seed), parent.of_seed(seed)
            if not (resume and folder.record.exists()):
                folder.require_unused()
                with folder.held():
                    folder.create(own_config, budget)
            elif not (config.steps or config.seconds) and (run := _if_complete(own_config, folder)):
                outcomes[seed] = Outcome(run)
                continue
            work = partial(_train_one, partial(configure, seed=seed), folder.path, bool(config.callback))
            waiting[seed] = Job(f"seed {seed}", work)
        if not waiting:
            raise InputError(
                f"the runs in {parent.path} have spent their budget: add --steps or --seconds, or more --seeds"
            )
        answer = partial(_ask_callback, config.callback) if config.callback else None
        outcomes |= zip(waiting, run_jobs(list(waiting.values()), jobs, answer), strict=True)
        again = config.resume_command(parent.path)
        again += f" --seeds {n_seeds}" + f" --jobs {jobs}" * (jobs > 1) if again.startswith("throwdown") else ""
        return _concluded(dict(sorted(outcomes.items())), parent.path, again)


@overload
def train(game: str | Game, *, seeds: None = None, **arguments: Any) -> TrainingRun: ...


@overload
def train(game: str | Game, *, seeds: int, **arguments: Any) -> list[TrainingRun]: ...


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
    seeds: int | None = None,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    snapshots: bool = False,
    device: Any = "cpu",
    callback: Callable[[Progress], Any] | None = None,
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
    resolved, resume = resolve_game(game), truth("resume", resume)
    if not isinstance(out, str | os.PathLike | None):
        raise InputTypeError(f"out must be the path of a folder, not {out!r}")
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    given = {"opponent": opponent, "self_play": truth("self_play", self_play), "past_copies": past_copies, "seed": seed}
    given |= {"network": network, "recipe": recipe, "steps": steps, "seconds": seconds, "device": str(device)}
    configure = partial(make_config, resolved, **given, snapshots=truth("snapshots", snapshots), callback=callback)
    folder = None if out is None else user_path(out)
    if seeds is not None:
        return train_seeds(configure, folder, resume, seeds, jobs)
    if jobs is not None:
        raise InputError("--jobs goes with --seeds")
    return train_once(configure, folder, resume)
