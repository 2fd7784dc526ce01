"""The commands that show a game: `play`, `watch` and `replay`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from throwdown_env.agents.names import HUMAN, is_human
from throwdown_env.cli.terminal import (
    AGENT_HELP,
    INTERRUPTED,
    GameText,
    checked_game,
    exiting_on_signals,
    expanded,
    say,
    showing_progress,
)
from throwdown_env.core.game import Game
from throwdown_env.core.registry import solver_of, spec_of
from throwdown_env.errors import InputError, ThrowdownError
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_new_file
from throwdown_env.support.progress import warn
from throwdown_env.support.signals import interruptible

if TYPE_CHECKING:
    from throwdown_env.play.session import GameSession

USUAL_DELAY = 0.8
MAX_DELAY = 60

InWindow = Annotated[bool, typer.Option("--window", help="Use a window, not the terminal. Needs the render extra.")]
Delay = Annotated[float, typer.Option(metavar="S", help="Seconds between two moves of agents.")]
DealSeed = Annotated[int | None, typer.Option(metavar="N", help="Fixes the deal and the agents. Default: drawn.")]
Save = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=expanded, help="Write the game's record, for `throwdown replay`."),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.gif", callback=expanded, help="Write an animation, and show nothing. Needs the render extra."
    ),
]
_PLAYERS_HELP = (
    "Who takes each seat, in order. If no human is named and a seat is left, you take the first. "
    "The last agent named, or else the strongest, fills the rest."
)
_AGENTS_HELP = f"{AGENT_HELP} One for each seat, in order; the last, or else the strongest, fills the rest."


def open_screen(game: Game, window: bool, delay: float, out: Path | None = None, save: Path | None = None) -> Any:
    """A context manager for the screen. It checks the flags and the paths now, so that no game is played in vain."""
    spec_of(game).require("scene", "paint" if out or window else "scene")
    if not 0 <= delay <= MAX_DELAY:
        raise InputError(f"--delay must be from 0 to {MAX_DELAY} seconds, not {delay}")
    if out and window:
        raise InputError("--out writes a file and opens no window: leave out one of --out and --window")
    if out and out.suffix.lower() != ".gif":
        raise InputError(f"--out must end in .gif, not {out.name!r}. For a record of the game, use --save")
    if out and save and out.resolve() == save.resolve():
        raise InputError("--out and --save name the same file")
    for path in filter(None, (out, save)):
        require_new_file(path)
    if out:
        from throwdown_env.play.pictures import GifScreen

        return nullcontext(GifScreen(out, delay))
    if not window:
        from throwdown_env.play.terminal import Terminal

        return Terminal(delay).opened()
    from throwdown_env.play.pictures import MouseScreen

    try:
        return MouseScreen(f"throwdown: {game.name}", delay).opened()
    except ThrowdownError as error:
        raise InputError(f"{error}. Without --window, the game runs in the terminal") from None


def shown_names(names: Sequence[str]) -> list[str]:
    """Short, on one line, and without control characters. Of a long path, the end says most."""
    cleaned = [printable(name).replace("\n", " ") for name in names]
    return [name if len(name) <= 32 else f"..{name[-30:]}" for name in cleaned]


def run_session(session: "GameSession", opened: Any, run: Callable[[Any], None], save: Path | None = None) -> None:
    """Call `run` with the screen. However it ends, the screen is put back and the record is written."""
    from throwdown_env.core.scene import Notes, headline
    from throwdown_env.play.host import Left
    from throwdown_env.play.pictures import GifScreen
    from throwdown_env.play.session import write_record
    from throwdown_env.play.terminal import Terminal

    saved = None
    with exiting_on_signals():
        try:
            with opened as screen, showing_progress() if isinstance(screen, GifScreen) else nullcontext():
                try:
                    with interruptible():
                        run(screen)
                finally:  # Before anything is printed, as the terminal may be gone.
                    for agent in session.agents:
                        agent.stop()
                    saved = save and write_record(save, session)
            if not isinstance(screen, Terminal) and session.mover is None:
                say(headline(session.scene(), Notes(session.players)))
            if isinstance(screen, GifScreen):
                say(f"The animation is in {screen.path}")
        except Left:
            say("Left the game.")
        except KeyboardInterrupt:
            warn("\nLeft the game.")
            raise SystemExit(INTERRUPTED) from None
        finally:
            if saved:
                say(f"The record is in {saved}")


def play_game(
    game: Game,
    names: Sequence[str],
    seed: int | None,
    window: bool,
    delay: float,
    save: Path | None,
    *,
    out: Path | None = None,
    wants_person: bool = False,
    hints: bool = False,
) -> None:
    """Deal a new game and play it: with prompts if a person has a seat, and else for a spectator."""
    from throwdown_env.core.engine.seeds import seed_or_drawn
    from throwdown_env.core.solving import TooLargeError
    from throwdown_env.play.host import Host, agents_moves, take_seats, watch
    from throwdown_env.play.session import GameSession

    seed = seed_or_drawn(seed)
    opened = open_screen(game, window, delay, out, save)
    with showing_progress():
        try:
            oracle = solver_of(game).oracle() if hints else None
        except TooLargeError as error:
            raise InputError(f"--hints needs a solved game, and {error.reason}") from None
        seats = take_seats(game, names, wants_person)
    session = GameSession(game, shown_names([agent.name if agent else HUMAN for agent in seats]), seed)
    session.seat(seats)
    if None in seats:
        run_session(session, opened, lambda screen: Host(session, seats, screen, oracle).run(), save)
    else:
        run_session(session, opened, lambda screen: watch(session, agents_moves(session, seats), screen), save)


def play_command(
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


def watch_command(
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


def replay_command(
    record: Annotated[
        Path, typer.Argument(metavar="FILE", callback=expanded, help="What play or watch wrote with --save.")
    ],
    out: Out = None,
    window: InWindow = False,
    delay: Delay = USUAL_DELAY,
) -> None:
    """Show a saved game again."""
    from throwdown_env.play.host import watch
    from throwdown_env.play.session import read_record

    session, actions = read_record(record)
    session.players = tuple(shown_names(session.players))
    opened = open_screen(session.game, window, delay, out)
    run_session(session, opened, lambda screen: watch(session, [(action, ()) for action in actions], screen))
