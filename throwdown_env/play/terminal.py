"""A game on a terminal, or through pipes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.text import Text

from throwdown_env.core.scene import Notes, Scene, frame_for
from throwdown_env.errors import InputError
from throwdown_env.play.host import KEEP_PASSING, Left

_QUIT = ("q", "quit", "exit")
_LONGEST_LINE = 4096
_SPARE_LINES = 8  # for the news, a hint, a reason and the question


class Terminal:
    """On a real terminal each frame replaces the last, and only the final one is left. In a pipe they follow."""

    def __init__(self, delay: float) -> None:
        self._console, self._delay = Console(highlight=False, soft_wrap=True), delay
        self._is_live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._is_typed = bool(sys.stdin) and sys.stdin.isatty()
        self._is_on_alt_screen = False
        self._waiting: str | None = None  # a piped move that came where only Enter was asked for

    @contextmanager
    def opened(self) -> Iterator["Terminal"]:
        try:
            yield self
        finally:
            self._leave_alt_screen()

    def _leave_alt_screen(self) -> None:
        if self._is_on_alt_screen:
            self._console.set_alt_screen(False)
        self._is_on_alt_screen = False

    def _draw(self, scene: Scene, notes: Notes) -> None:
        console, frame = self._console, frame_for(self._console, scene, notes)
        if self._is_live:
            if frame.plain.count("\n") >= console.height:
                frame.append("\nThe board does not fit this terminal: scroll up, enlarge it, or use --window.", "dim")
            # The alternate screen keeps the user's scrollback clean, but cannot scroll, so a tall board does without.
            if frame.plain.count("\n") + _SPARE_LINES - len(notes.lines) >= console.height:
                self._leave_alt_screen()
            elif not self._is_on_alt_screen:
                self._is_on_alt_screen = True
                console.set_alt_screen(True)
            console.clear()
        else:
            console.print()
        console.print(frame)

    def _read(self, question: str) -> str:
        self._console.print(Text(question), end="")
        line, self._waiting = self._waiting or (sys.stdin.readline(_LONGEST_LINE) if sys.stdin else ""), None
        if not (self._is_typed and self._is_live and line.endswith("\n")):
            self._console.print()
        if not line or line.strip().lower() in _QUIT:
            raise Left
        return line.strip().lstrip("\ufeff")

    def _drop_early_keys(self) -> None:
        """An Enter pressed while an agent moved must not dismiss its cards before the person has seen them."""
        if self._is_typed:
            with suppress(ImportError):
                import termios

                termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def show(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes)
        if self._is_live and self._delay:
            time.sleep(self._delay)
            self._drop_early_keys()

    def hold(self, scene: Scene, notes: Notes) -> None:
        self._draw(scene, notes)
        line = self._read("Press Enter to go on. ")
        while line and self._is_typed:  # A move typed now might be played only after the board has changed.
            line = self._read("That was not played. Press Enter to go on. ")
        self._waiting = line

    def ask(self, scene: Scene, notes: Notes) -> int:
        offer = ", p to keep passing" * notes.may_keep_passing
        self._draw(scene, notes)
        while True:
            if not (line := self._read(f"{scene.question()}{offer}, or q to quit: ")):
                continue
            if offer and line.lower() in ("p", "pass"):
                return KEEP_PASSING
            try:
                return scene.read_move(line)
            except InputError as error:
                reason = Text(f"{error}. Try again.", "bold")
            if self._is_live:  # Drawn anew, so that mistakes never push the board off the screen.
                self._draw(scene, notes)
            self._console.print(reason)

    def finish(self, scene: Scene, notes: Notes) -> None:
        if self._is_live and not self._is_on_alt_screen:
            self._console.clear()
        self._leave_alt_screen()
        self._console.print()
        self._console.print(frame_for(self._console, scene, notes))
