"""`throwdown watch`."""

from typing import Annotated

import typer

from throwdown_env.agents.names import is_human
from throwdown_env.cli.options import AGENT_HELP, GameText, checked_game
from throwdown_env.cli.showing import (
    USUAL_DELAY,
    DealSeed,
    Delay,
    InWindow,
    Out,
    Save,
    open_screen,
    run_session,
    shown_names,
)
from throwdown_env.cli.terminal import showing_progress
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
    from throwdown_env.core.engine.seeds import seed_or_drawn
    from throwdown_env.play.seating import names_of, take_seats
    from throwdown_env.play.session import GameSession
    from throwdown_env.play.watching import agents_moves, watch

    seed = seed_or_drawn(seed)
    opened = open_screen(resolved, window, delay, out, save)
    with showing_progress():
        seats = take_seats(resolved, agents or [], wants_person=False)
    session = GameSession(resolved, shown_names(names_of(seats)), seed)
    run_session(session, opened, lambda screen: watch(session, agents_moves(session, seats), screen), save)
