"""This module chooses the screen that shows a game (a terminal, a window or a GIF), and runs the game on it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.terminal import EXIT_INTERRUPTED, exiting_on_signals, say
from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of
from throwdown_env.errors import InputError, ThrowdownError
from throwdown_env.support.files import require_new_file
from throwdown_env.support.progress import warn
from throwdown_env.support.signals import interruptible

if TYPE_CHECKING:
    from throwdown_env.play.screen import Prompter, Screen
    from throwdown_env.play.session import GameSession

MAX_DELAY = 60

S = TypeVar("S", bound="Screen")


def check_screen_options(
    game: Game, window: bool, delay: float, out: Path | None = None, save: Path | None = None
) -> None:
    """Refuse a game that cannot be shown, and unusable flags and paths, so that no game is played in vain."""
    spec_of(game).require("scene")
    if out or window:
        spec_of(game).require("paint")
    if not 0 <= delay <= MAX_DELAY:
        raise InputError(f"--delay must be from 0 to {MAX_DELAY} seconds, not {delay}")
    if out:
        if window:
            raise InputError("--out writes a file and opens no window: leave out one of --out and --window")
        if out.suffix.lower() != ".gif":
            raise InputError(f"--out must end in .gif, not {out.name!r}. For a record of the game, use --save")
        if save and out.resolve() == save.resolve():
            raise InputError("--out and --save name the same file")
        require_new_file(out)
    if save:
        require_new_file(save)


def screen_for_person(game: Game, window: bool, delay: float) -> AbstractContextManager["Prompter"]:
    """Return a context manager for a screen at which a person can move: the terminal, or a window.

    A missing display is refused at once, but nothing appears before the first frame. Leaving the context closes the
    window, or puts the terminal back.
    """
    if not window:
        from throwdown_env.play.terminal import Terminal

        return Terminal(delay).opened()

    from throwdown_env.play.pictures import MouseScreen

    try:
        return MouseScreen(f"throwdown: {game.name}", delay).opened()
    except ThrowdownError as error:
        raise InputError(f"{error}. Without --window, the game runs in the terminal") from None


def screen_for_spectator(game: Game, window: bool, delay: float, out: Path | None) -> AbstractContextManager["Screen"]:
    """Return a context manager for a screen that only shows: a GIF if `out` is given, else a person's screen."""
    if out:
        from throwdown_env.play.pictures import GifScreen

        return nullcontext(GifScreen(out, delay))
    return screen_for_person(game, window, delay)


def _progress_beside(screen: "Screen") -> AbstractContextManager[None]:
    """Return a context manager that shows progress while a GIF is made. The other screens show the game itself."""
    from throwdown_env.play.pictures import GifScreen

    return showing_progress() if isinstance(screen, GifScreen) else nullcontext()


def _say_how_it_ended(session: "GameSession", screen: "Screen") -> None:
    from throwdown_env.core.scene import Notes, headline
    from throwdown_env.play.pictures import GifScreen
    from throwdown_env.play.terminal import Terminal

    is_over = session.mover is None
    if is_over and not isinstance(screen, Terminal):  # A terminal still shows the last frame.
        say(headline(session.scene(), Notes(session.players)))
    if isinstance(screen, GifScreen):
        say(f"The animation is in {screen.path}")


def _run_and_stop_agents(session: "GameSession", screen: S, run: Callable[[S], None]) -> None:
    """Call `run`, which a signal may end at once. Then stop the agents, so that they write their transcripts."""
    try:
        with interruptible():
            run(screen)
    finally:
        for agent in session.agents:
            agent.stop()


def run_session(
    session: "GameSession",
    screen_context: AbstractContextManager[S],
    run: Callable[[S], None],
    save: Path | None = None,
) -> None:
    """Call `run`, which plays or shows the game on the screen, and say how the game ended.

    However `run` ends, the agents are stopped, the record is written if `save` is given, and the screen is put back.
    A signal interrupts only `run`, never those steps, and the process exits after them.
    """
    from throwdown_env.play.records import write_record
    from throwdown_env.play.screen import Left

    record_path = None
    with exiting_on_signals():
        try:
            with screen_context as screen, _progress_beside(screen):
                try:
                    _run_and_stop_agents(session, screen, run)
                finally:  # This comes before anything is printed, as the terminal may be gone.
                    if save:
                        record_path = write_record(save, session)
            _say_how_it_ended(session, screen)
        except Left:  # The person quit, or closed the window.
            say("Left the game.")
        except KeyboardInterrupt:
            warn("\nLeft the game.")
            raise SystemExit(EXIT_INTERRUPTED) from None  # After a signal, that signal's status replaces this one.
        finally:
            if record_path:
                say(f"The record is in {record_path}")
