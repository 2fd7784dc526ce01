"""`throwdown train`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.options import AGENT_HELP, AsJson, GameText, checked_game, expanded
from throwdown_env.cli.terminal import exiting_on_signals, print_json, print_result, showing_progress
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
        typer.Option(metavar="NAME", help="For Memory without recall: board (default), lstm or memoryless."),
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
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=expanded, help="The run folder. Default: a new one in runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent with masked PPO, and show how it does."""
    resolved = checked_game(game, opponent or [])
    from throwdown_env.training.entry import train
    from throwdown_env.training.plan import recipe_settings

    recipe = recipe_settings(_pairs(settings or []), resolved)
    with exiting_on_signals():
        with showing_progress():
            run = train(
                resolved,
                opponent=opponent,
                self_play=self_play,
                past_copies=past_copies,
                network=network,
                steps=steps,
                seconds=seconds,
                seed=seed,
                out=out,
                resume=resume,
                device=device,
                **recipe,
            )
        if as_json:
            print_json(run.summary())
        elif run.finished:
            print_result(run)
