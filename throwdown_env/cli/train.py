"""`throwdown train`."""

import shlex
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.evaluate import print_evaluation
from throwdown_env.cli.options import AGENT_HELP, AsJson, GameText, checked_game
from throwdown_env.cli.terminal import INTERRUPTED, print_json, say, showing_progress
from throwdown_env.errors import InputError, require_extra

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
        Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one in runs/.")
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
    folder = RunFolder(out) if out else RunFolder.first_free(Path("runs"), resolved.name)
    with ExitStack() as holding, showing_progress():
        if resume:
            folder.require_run()
            holding.enter_context(folder.held())  # Before reading, or another process could get ahead meanwhile.
            plan, start = folder.load()
            require_same_plan(plan, resolved, opponent, self_play, past_copies, seed, network)
        else:
            folder.require_unused()
            plan = make_plan(resolved, opponent or (), self_play, past_copies or 0, seed, network)
            start = Checkpoint(Budget(step_limit=plan.recipe.steps))
        start.budget.allow(steps, seconds)
        # A run that was cut off after its last checkpoint still has its other files to write.
        if start.budget.progress >= 1 and folder.curve.exists():
            raise InputError(f"the run in {folder.path} has spent its budget: add --steps or --seconds")
        require_extra("train", "Training", *_TRAINING_MODULES)
        for name in plan.opponents:  # A file or code that cannot play is refused before torch loads.
            make_player(name, plan.game)
        from throwdown_env.evaluation.evaluate import evaluate
        from throwdown_env.training.run import Run

        run = Run(plan, folder, start)
        if not resume:
            folder.create(plan, start.budget, shlex.join(["throwdown", *sys.argv[1:]]))
            holding.enter_context(folder.held())
        again = plan.resume_command(folder.path)
        result = None
        try:
            if finished := run.train():
                result = evaluate(plan.game, folder.agent, plan.closing_opponents, seed=plan.seed + 1)
                run.draw_curve(result)
        except OSError as error:
            raise InputError(f"{error}. To go on from the last checkpoint: {again}") from None
    spent = start.budget
    if as_json:
        summary = {
            "agent": str(folder.agent),
            "steps": spent.steps,
            "seconds": spent.seconds,
            "seed": plan.seed,
        }
        print_json(summary | {"finished": finished, "evaluation": result and asdict(result)})
    elif result:
        print_evaluation(result)
        say(f"Trained for {spent.steps:,} steps in {spent.seconds:.0f} s. The run is in {folder.path}")
    if not finished:
        print(f"Stopped and saved at {spent.steps:,} steps. To go on: {again}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)
