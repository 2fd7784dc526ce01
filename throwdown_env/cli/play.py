"""`throwdown play`."""

from typing import Annotated

import typer

from throwdown_env.agents.names import is_human
from throwdown_env.cli.options import GameText, checked_game
from throwdown_env.cli.showing import (
    USUAL_DELAY,
    DealSeed,
    Delay,
    InWindow,
    Save,
    open_screen,
    run_session,
    shown_names,
)
from throwdown_env.cli.terminal import showing_progress
from throwdown_env.errors import InputError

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
    from throwdown_env.core.engine.seeds import seed_or_drawn
    from throwdown_env.core.solving import TooLargeError
    from throwdown_env.play.host import Host
    from throwdown_env.play.seating import names_of, take_seats
    from throwdown_env.play.session import GameSession
    from throwdown_env.play.watching import agents_moves, watch

    seed = seed_or_drawn(seed)
    opened = open_screen(resolved, window, delay, save=save)
    with showing_progress():
        try:
            oracle = resolved.part("oracle")(resolved) if hints else None
        except TooLargeError as error:
            raise InputError(f"--hints needs a solved game, and {error.reason}") from None
        seats = take_seats(resolved, players or [], wants_person=True)
    session = GameSession(resolved, shown_names(names_of(seats)), seed)
    if None in seats:
        run_session(session, opened, lambda screen: Host(session, seats, screen, oracle).run(), save)
    else:
        run_session(session, opened, lambda screen: watch(session, agents_moves(session, seats), screen), save)
