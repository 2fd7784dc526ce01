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
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.progress import report, warn
from throwdown_env.support.workers import Outcome, run_apart
from throwdown_env.training.budget import Budget
from throwdown_env.training.plan import Plan, Request, make_plan, resumed_plan
from throwdown_env.training.results import Progress, TrainingRun, goes_on
from throwdown_env.training.run_folder import Checkpoint, RunFolder
from throwdown_env.training.single import RUNS, Options, built, create, train_once

MAX_SEEDS = 1000


class SeedsFailedError(InputError):
    """Some seeds failed. The others have ended, and are in `runs`."""

    runs: list[TrainingRun]


def _train_one(request: Request, out: Path, options: Options, has_callback: bool, ask: Any) -> TrainingRun:
    return train_once(request, out, True, options._replace(callback=ask if has_callback else None))


def _stored(parent: RunFolder, request: Request) -> tuple[Plan, Budget]:
    """The first seed's plan, and the budget that the seeds began with. A damaged seed stops no other."""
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
        return resumed_plan(replace(saved, seed=found[0]), *request), budget
    raise errors[0]


def _new(parent: RunFolder, is_named: bool, request: Request, options: Options) -> tuple[Plan, Budget]:
    if is_named:
        parent.require_unused()
    require_writable_folder(parent.path)
    plan = make_plan(*request)
    (budget := Budget(step_limit=plan.recipe.steps)).allow(options.steps, options.seconds)
    return plan, budget


def _if_complete(plan: Plan, folder: RunFolder, options: Options) -> TrainingRun | None:
    with suppress(InputError):  # The seed's own process tells of it.
        saved, start = folder.load()
        if folder.is_complete and start.budget.progress >= 1 and saved == plan:
            with built(plan, folder, start, options) as run:
                return run.result(None, False)
    return None


def _run_all(tasks: dict[int, Any], jobs: int, callback: Callable[[Progress], Any] | None) -> dict[int, Outcome]:
    seeds = list(tasks)
    shares, ended = [0.0] * len(seeds), set()

    def hear(index: int, kind: str, message: Any) -> bool:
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

    return dict(zip(seeds, run_apart(list(tasks.values()), jobs, hear), strict=True))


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


def train_seeds(
    n_seeds: Any, jobs: Any, request: Request, out: Path | None, resume: bool, options: Options
) -> list[TrainingRun]:
    n_seeds = whole_number("--seeds", n_seeds, 1, MAX_SEEDS)
    jobs = whole_number("--jobs", 1 if jobs is None else jobs, 1)
    parent, callback, options = RunFolder(out or RUNS), options.callback, options._replace(callback=None)
    Budget().allow(options.steps, options.seconds)
    with signals.deferred():
        plan, budget = _stored(parent, request) if resume else _new(parent, bool(out), request, options)
        if not resume:  # The budget is in each seed's record.
            options = options._replace(steps=None, seconds=None)
        with built(plan, parent, Checkpoint(replace(budget)), options):
            try:
                cloudpickle.dumps(request)
            except Exception as error:
                raise InputError(
                    f"each seed has its own process, so opponents and networks must pickle: {error}"
                ) from None
        parent = parent if out else RunFolder.claim(RUNS, plan.game.name)
        outcomes, tasks = {}, {}
        for seed in range(plan.seed, plan.seed + n_seeds):
            own_plan, folder = replace(plan, seed=seed), parent.of_seed(seed)
            if not (resume and folder.record.exists()):
                folder.require_unused()
                with folder.held():
                    create(own_plan, folder, budget, options.device)
            elif not (options.steps or options.seconds) and (run := _if_complete(own_plan, folder, options)):
                outcomes[seed] = Outcome(run)
                continue
            tasks[seed] = partial(_train_one, request._replace(seed=seed), folder.path, options, bool(callback))
        if not tasks:
            raise InputError(
                f"the runs in {parent.path} have spent their budget: add --steps or --seconds, or more --seeds"
            )
        outcomes |= _run_all(tasks, jobs, callback)
        again = plan.resume_command(parent.path)
        again += f" --seeds {n_seeds}" + f" --jobs {jobs}" * (jobs > 1) if again.startswith("throwdown") else ""
        return _concluded(dict(sorted(outcomes.items())), parent.path, again)
