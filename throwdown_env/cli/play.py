"""These commands show a game: `play`, `watch` and `replay`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throwdown_env.agents.names import HUMAN, is_human
from throwdown_env.cli.arguments import AGENT_HELP, GameArgument, checked_game, expand_home
from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.screens import check_screen_options, run_session, screen_for_person, screen_for_spectator
from throwdown_env.core.game import Game
from throwdown_env.core.registry import solver_of
from throwdown_env.errors import InputError
from throwdown_env.support.display import printable
from throwdown_env.support.shell import shell_words

if TYPE_CHECKING:
    from throwdown_env.core.solving import RowOracle
    from throwdown_env.play.host import Seats
    from throwdown_env.play.screen import Screen
    from throwdown_env.play.session import GameSession

USUAL_DELAY = 0.8
_LONGEST_NAME = 32
_SIGN_OF_A_CUT = ".."

InWindow = Annotated[
    bool, typer.Option("--window", help="Use a window, not the terminal. This needs the render extra.")
]
Delay = Annotated[float, typer.Option(metavar="S", help="Wait this many seconds between two moves of agents.")]
DealSeed = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The same seed gives the same deal and the same choices of the agents. The default is a random seed.",
    ),
]
Save = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", callback=expand_home, help="Write a record of the game, which `throwdown replay` shows."
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.gif",
        callback=expand_home,
        help="Write an animation, and show nothing. This needs the render extra.",
    ),
]
_FREE_SEATS_HELP = "The last agent named fills the free seats. If none is named, the strongest built-in agent does."
_PLAYERS_HELP = (
    "Name who takes each seat, in order. If you name no human and too few agents, you take the first seat, "
    f"and the agents follow. {_FREE_SEATS_HELP}"
)
_AGENTS_HELP = f"Name who takes each seat, in order. {_FREE_SEATS_HELP} {AGENT_HELP}"


def _shown_name(name: str) -> str:
    """Return a player's name as frames show it: short, on one line, and without control characters."""
    name = printable(name).replace("\n", " ")
    if len(name) <= _LONGEST_NAME:
        return name
    n_kept = _LONGEST_NAME - len(_SIGN_OF_A_CUT)
    return _SIGN_OF_A_CUT + name[-n_kept:]  # Of a long path, the end says most.


def _oracle_for_hints(game: Game) -> "RowOracle":
    from throwdown_env.core.solving import TooLargeError

    try:
        return solver_of(game).oracle()
    except TooLargeError as error:
        raise InputError(f"--hints needs a solved game, and {error.reason}") from None


def _new_session(game: Game, seats: "Seats", seed: int) -> "GameSession":
    """Deal a game, and seat these players at it."""
    from throwdown_env.play.session import GameSession

    names = [HUMAN if player is None else player.name for player in seats]
    session = GameSession(game, [_shown_name(name) for name in names], seed)
    session.seat(seats)
    return session


def _watch_agents(
    session: "GameSession", seats: "Seats", screen_context: AbstractContextManager["Screen"], save: Path | None
) -> None:
    from throwdown_env.play.host import agents_moves, watch

    moves = agents_moves(session, seats)
    run_session(session, screen_context, lambda screen: watch(session, moves, screen), save)


def play_command(
    game: GameArgument,
    players: Annotated[list[str] | None, typer.Argument(metavar="[AGENT or human]...", help=_PLAYERS_HELP)] = None,
    window: InWindow = False,
    hints: Annotated[bool, typer.Option("--hints", help="Show the best move, and how much worse yours was.")] = False,
    seed: DealSeed = None,
    delay: Delay = USUAL_DELAY,
    save: Save = None,
) -> None:
    """Play a game yourself, against agents or other people."""
    names = players or []
    resolved = checked_game(game, [name for name in names if not is_human(name)])
    from throwdown_env.core.engine.seeds import seed_or_drawn
    from throwdown_env.play.host import Host, take_seats

    seed = seed_or_drawn(seed)
    check_screen_options(resolved, window, delay, save=save)
    screen_context = screen_for_person(resolved, window, delay)
    with showing_progress():
        oracle = _oracle_for_hints(resolved) if hints else None
        seats = take_seats(resolved, names, wants_person=True)

    session = _new_session(resolved, seats, seed)
    has_person = None in seats  # A person's seat holds no agent.
    if has_person:
        run_session(session, screen_context, lambda screen: Host(session, seats, screen, oracle).run(), save)
    else:  # The agents that were named fill all seats.
        _watch_agents(session, seats, screen_context, save)


def watch_command(
    game: GameArgument,
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...", help=_AGENTS_HELP)] = None,
    out: Out = None,
    window: InWindow = False,
    seed: DealSeed = None,
    delay: Delay = USUAL_DELAY,
    save: Save = None,
) -> None:
    """Watch agents play, with their probabilities on the board."""
    if game.lower().endswith(".json"):
        command = shell_words("throwdown", "replay", game)
        raise InputError(f"{game} is no game's name. To watch a record, run: {command}")
    names = agents or []
    if any(is_human(name) for name in names):
        raise InputError("watch takes only agents. To take a seat yourself, use throwdown play")
    resolved = checked_game(game, names)
    from throwdown_env.core.engine.seeds import seed_or_drawn
    from throwdown_env.play.host import take_seats

    seed = seed_or_drawn(seed)
    check_screen_options(resolved, window, delay, out, save)
    screen_context = screen_for_spectator(resolved, window, delay, out)
    with showing_progress():
        seats = take_seats(resolved, names, wants_person=False)
    session = _new_session(resolved, seats, seed)
    _watch_agents(session, seats, screen_context, save)


def replay_command(
    record: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", callback=expand_home, help="Name a record that play or watch wrote with --save."
        ),
    ],
    out: Out = None,
    window: InWindow = False,
    delay: Delay = USUAL_DELAY,
) -> None:
    """Show a saved game again."""
    from throwdown_env.play.host import watch
    from throwdown_env.play.records import read_record

    session, actions = read_record(record)
    session.players = tuple(_shown_name(name) for name in session.players)
    check_screen_options(session.game, window, delay, out)
    screen_context = screen_for_spectator(session.game, window, delay, out)
    moves = [(action, ()) for action in actions]  # A record holds no probabilities.
    run_session(session, screen_context, lambda screen: watch(session, moves, screen))
