"""`throwdown train`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.terminal import (
    AGENT_HELP,
    AsJson,
    GameText,
    checked_game,
    exiting_on_signals,
    expanded,
    print_json,
    print_result,
    showing_progress,
)
from throwdown_env.errors import InputError


def _pairs(texts: list[str]) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"cannot read --set {text!r}: write KEY=VALUE, as in entropy=0.2:0.05")
    return [(key.strip(), value.strip()) for key, _, value in (text.partition("=") for text in texts)]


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
        typer.Option(
            metavar="NAME",
            help="mlp, or your own as file.py:name. In Memory also equivariant and memoryless, and without recall "
            "board, attention and lstm. Default: the game's own.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A field of the recipe, which `throwdown list` shows. Repeatable."
        ),
    ] = None,
    device: Annotated[str, typer.Option(metavar="D", help="The torch device that the network learns on.")] = "cpu",
    steps: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many more learner steps.")] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this many more seconds of training.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --steps, fixes the agent. Default: drawn, and recorded."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Make this many runs, from --seed on, in --out/seed-N.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="With --seeds: how many run at once.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=expanded, help="The run folder. Default: a new one in runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="Keep the agent of every measurement.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent with masked PPO, and show how it does."""
    resolved = checked_game(game, opponent or [])
    from throwdown_env.cli.seeds import print_runs
    from throwdown_env.training.config import recipe_settings
    from throwdown_env.training.entry import train
    from throwdown_env.training.seeds import SeedsFailedError

    arguments = recipe_settings(_pairs(settings or []), resolved)
    arguments |= {"opponent": opponent, "self_play": self_play, "past_copies": past_copies, "network": network}
    arguments |= {"steps": steps, "seconds": seconds, "seed": seed, "seeds": seeds, "jobs": jobs}
    arguments |= {"out": out, "resume": resume, "snapshots": snapshots, "device": device}
    with exiting_on_signals():
        try:
            with showing_progress():
                result = train(resolved, **arguments)
        except SeedsFailedError as error:
            print_runs(error.runs, as_json)
            raise
        if isinstance(result, list):
            print_runs(result, as_json)
        elif as_json:
            print_json(result.summary())
        elif result.finished:
            print_result(result)
