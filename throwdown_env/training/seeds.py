"""`train` over several seeds. Each is an ordinary run, with a folder and a process of its own.

Every seed's `run.json` is written before the first begins, so a seed that has not begun resumes like any other.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.progress import report, warn
from throwdown_env.support.workers import Outcome, run_in_processes
from throwdown_env.training.config import Config
from throwdown_env.training.results import Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder
from throwdown_env.training.single import RUNS, Configure, begin, built, train_once

MAX_SEEDS = 1000


class SeedsFailedError(InputError):
    """Some seeds failed. The others have ended, and are in `runs`."""

    runs: list[TrainingRun]


def _train_one(configure: Configure, out: Path, has_callback: bool, ask: Any) -> TrainingRun:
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


def _run_all(tasks: dict[int, Any], jobs: int, callback: Callable[[Progress], Any] | None) -> dict[int, Outcome]:
    seeds = list(tasks)
    shares, ended = [0.0] * len(seeds), set()

    def on_message(index: int, kind: str, message: Any) -> bool:
        if kind == "question" and callback:
            with suppress(KeyboardInterrupt), signals.interruptible():
                return goes_on(callback(message))
            return bool(signals.received())  # Every run is then about to be stopped.
        if kind == "ended":
            ended.add(index)
            if message.failure:
                warn(printable(f"warning: seed {seeds[index]} failed: {message.failure}"))
        doing, share = ("ended", 1) if kind == "ended" else message
        shares[index] = max(shares[index], share)
        report(f"{len(ended)} of {len(seeds)} seeds done; seed {seeds[index]} {doing}", sum(shares) / len(seeds))
        return True

    return dict(zip(seeds, run_in_processes(list(tasks.values()), jobs, on_message), strict=True))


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
            try:
                cloudpickle.dumps(configure)
            except Exception as error:
                raise InputError(
                    f"each seed has its own process, so opponents and networks must pickle: {error}"
                ) from None
        parent = parent if out else RunFolder.claim(RUNS, config.game.name)
        outcomes, tasks = {}, {}
        for seed in range(config.seed, config.seed + n_seeds):
            own_config, folder = replace(config, seed=seed), parent.of_seed(seed)
            if not (resume and folder.record.exists()):
                folder.require_unused()
                with folder.held():
                    folder.create(own_config, budget)
            elif not (config.steps or config.seconds) and (run := _if_complete(own_config, folder)):
                outcomes[seed] = Outcome(run)
                continue
            tasks[seed] = partial(_train_one, partial(configure, seed=seed), folder.path, bool(config.callback))
        if not tasks:
            raise InputError(
                f"the runs in {parent.path} have spent their budget: add --steps or --seconds, or more --seeds"
            )
        outcomes |= _run_all(tasks, jobs, config.callback)
        again = config.resume_command(parent.path)
        again += f" --seeds {n_seeds}" + f" --jobs {jobs}" * (jobs > 1) if again.startswith("throwdown") else ""
        return _concluded(dict(sorted(outcomes.items())), parent.path, again)
