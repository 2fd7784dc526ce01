"""`throwdown play`."""

from typing import Annotated

import typer

from throwdown_env.agents.names import is_human
from throwdown_env.cli.showing import USUAL_DELAY, DealSeed, Delay, InWindow, Save, play_game
from throwdown_env.cli.terminal import GameText, checked_game

_PLAYERS_HELP = (
    "Who takes each seat, in order. If no human is named and a seat is left, you take the first. "
    "The last agent named, or else the strongest, fills the rest."
)


def command(
    game: GameText,
    players: Annotated[list[str] | None, typer.Argument(metavar="[AGENT or human]...", help=_PLAYERS_HELP)] = None,
    window: InWindow = False,
    hints: Annotated[bool, typer.Option("--hints", help="Show the best move, and what yours cost.")] = False,
    seed: DealSeed = None,
    delay: Delay = USUAL_DELAY,
    save: Save = None,
) -> None:
    """Play a game yourself, against agents or other people."""
    resolved = checked_game(game, [name for name in players or [] if not is_human(name)])
    play_game(resolved, players or [], seed, window, delay, save, wants_person=True, hints=hints)
