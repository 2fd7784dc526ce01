"""`throwdown watch`."""

from typing import Annotated

import typer

from throwdown_env.agents.names import is_human
from throwdown_env.cli.showing import USUAL_DELAY, DealSeed, Delay, InWindow, Out, Save, play_game
from throwdown_env.cli.terminal import AGENT_HELP, GameText, checked_game
from throwdown_env.errors import InputError

_AGENTS_HELP = f"{AGENT_HELP} One for each seat, in order; the last, or else the strongest, fills the rest."


def command(
    game: GameText,
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...", help=_AGENTS_HELP)] = None,
    out: Out = None,
    window: InWindow = False,
    seed: DealSeed = None,
    delay: Delay = USUAL_DELAY,
    save: Save = None,
) -> None:
    """Watch agents play, with their probabilities on the board."""
    if game.lower().endswith(".json"):
        raise InputError(f"{game} is no game's name. To watch a record, run: throwdown replay {game}")
    if any(map(is_human, agents or [])):
        raise InputError("watch takes only agents. To take a seat yourself, use throwdown play")
    resolved = checked_game(game, agents or [])
    play_game(resolved, agents or [], seed, window, delay, save, out=out)
