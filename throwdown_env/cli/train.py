"""`throwdown train`."""

import shlex
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throwdown_env.cli.options import AGENT_HELP, AsJson, GameText, checked_game, expanded
from throwdown_env.cli.terminal import INTERRUPTED, exiting_on_signals, print_json, print_result, say, showing_progress
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_writable_folder
from throwdown_env.support.progress import report, warn
from throwdown_env.support.signals import interruptible

if TYPE_CHECKING:
    from throwdown_env.evaluation.evaluate import Evaluation

_RUNS = Path("runs")
_TRAINING_MODULES = (
    "torch",
    "stable_baselines3",
    "sb3_contrib",
    "tensorboard",
    "matplotlib",
    "threadpoolctl",
)


def command(
    game: GameText,
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help=f"{AGENT_HELP} Repeat to draw one for each game. Default: all five pickers, or greedy.",
        ),
    ] = None,
    self_play: Annotated[
        bool,
        typer.Option(
            "--self-play",
            help="The learner takes all seats; with opponents or past copies, in half the games.",
        ),
    ] = False,
    past_copies: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --self-play: also play this many earlier copies of the learner."),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For Memory without recall: board (default), lstm or memoryless."),
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many more learner steps.")] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this many more seconds of training.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --steps, fixes the agent. Default: drawn, and recorded."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=expanded, help="The run folder. Default: a new one in runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent with masked PPO, and show how it does."""
    resolved = checked_game(game, opponent or [])
    from throwdown_env.agents.agent import make_player
    from throwdown_env.training.plan import Budget, make_plan, require_same_plan
    from throwdown_env.training.run_folder import Checkpoint, RunFolder

    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    folder = RunFolder(out or _RUNS)  # Without --out, a new folder in it is made after all checks.
    with ExitStack() as holding:
        if resume:
            folder.require_run()
            holding.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            plan, start = folder.load()
            require_same_plan(plan, resolved, opponent, self_play, past_copies, seed, network)
        else:
            if out:
                folder.require_unused()
            require_writable_folder(folder.path)
            plan = make_plan(resolved, opponent or (), self_play, past_copies or 0, seed, network)
            start = Checkpoint(Budget(step_limit=plan.recipe.steps))
        spent = start.budget
        spent.allow(steps, seconds)
        # A run that was cut off after its last checkpoint still has its other files to write.
        if spent.progress >= 1 and folder.is_complete:
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")
        require_extra("train", "Training", *_TRAINING_MODULES)
        holding.enter_context(exiting_on_signals())
        with showing_progress():
            with interruptible():
                for name in plan.opponents:  # A file or code that cannot play is refused before torch loads.
                    make_player(name, plan.game)
                report("starting", spent.progress)
                from throwdown_env.training.run import GAMES_FOR_THE_TABLE, Run

                run = Run(plan, folder, start)
            if not resume:
                run.folder = folder = folder if out else RunFolder.claim(_RUNS, resolved.name)
                holding.enter_context(folder.held())
                folder.create(plan, spent, shlex.join(["throwdown", *sys.argv[1:]]))
            again = plan.resume_command(folder.path)
            result, finished = None, False
            try:
                with suppress(KeyboardInterrupt):
                    if run.train():
                        result, finished = run.conclude(), True
            except OSError as error:
                raise InputError(f"{error}. To go on from the last checkpoint: {again}") from None
        not_written = sorted(map(str, run.not_written))
        if not_written:
            warn(printable(f"warning: not up to date: {', '.join(not_written)}. To write them: {again}"))
        if not finished:
            warn(printable(f"Stopped and saved at {spent.steps:,} steps. To go on: {again}"))
        if as_json:
            summary = {"agent": str(folder.agent), "steps": spent.steps, "seconds": spent.seconds, "seed": plan.seed}
            summary |= {"finished": finished, "evaluation": result and asdict(result)}
            print_json(summary | {"not_measured": run.not_measured, "not_written": not_written})
        elif finished:
            _print_table(result, run.not_measured, GAMES_FOR_THE_TABLE)
            say(f"Trained for {spent.steps:,} steps in {spent.seconds:.0f} s. The run is in {folder.path}")
        if not finished:
            sys.exit(INTERRUPTED)


def _print_table(result: "Evaluation | None", not_measured: list[str], usual_games: int) -> None:
    if result:
        print_result(result)
    if result and any(match.games < usual_games for match in result.by_opponent):
        say(f"A run this short had time for fewer than the usual {usual_games:,} games a match.")
    if not_measured:
        say(f"Not measured, for lack of time: {', '.join(not_measured)}. `throwdown evaluate` has no time limit.")
