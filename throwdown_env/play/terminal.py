"""This screen shows a game on a terminal, or through pipes, and reads a person's moves there."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.text import Text

from throwdown_env.core.scene import Notes, Scene, frame_for
from throwdown_env.errors import InputError
from throwdown_env.play.screen import KEEP_PASSING, Left

_QUIT_WORDS = ("q", "quit", "exit")
_PASS_WORDS = ("p", "pass")
_BYTE_ORDER_MARK = "\ufeff"  # A piped file may begin with it.
_LONGEST_LINE = 4096
_SPARE_LINES = 8  # for the news, a hint, a reason and the question


def _read_line() -> str:
    """Read one line of input. Drop the rest of one that is too long, lest it be taken for the next answer."""
    line = sys.stdin.readline(_LONGEST_LINE)
    piece = line
    while len(piece) == _LONGEST_LINE and not piece.endswith("\n"):
        piece = sys.stdin.readline(_LONGEST_LINE)
    return line


class Terminal:
    """This `Prompter` prints its frames.

    On a real terminal each frame replaces the last, and only the final one is left. In a pipe they follow each other.
    """

    def __init__(self, delay: float) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        self._delay = delay
        self._is_live = self._console.is_terminal and not self._console.is_dumb_terminal  # It can draw over a frame.
        self._is_typed = bool(sys.stdin) and sys.stdin.isatty()  # The input comes from a keyboard.
        self._is_on_alt_screen = False
        self._early_line = ""  # a piped move that came where only Enter was asked for

    @contextmanager
    def opened(self) -> Iterator["Terminal"]:
        """Put the terminal back at the end, however the game ends."""
        try:
            yield self
        finally:
            self._leave_alt_screen()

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
        self._early_line = line

    def ask(self, scene: Scene, notes: Notes) -> int:
        offer = ", p to keep passing" if notes.may_keep_passing else ""
        self._draw(scene, notes)
        while True:
            line = self._read(f"{scene.question()}{offer}, or q to quit: ")
            if not line:
                continue
            if notes.may_keep_passing and line.lower() in _PASS_WORDS:
                return KEEP_PASSING
            try:
                return scene.read_move(line)
            except InputError as error:
                reason = Text(f"{error}. Try again.", "bold")
            if self._is_live:  # The frame is drawn anew, so that mistakes never push the board off the screen.
                self._draw(scene, notes)
            self._console.print(reason)

    def finish(self, scene: Scene, notes: Notes) -> None:
        if self._is_live and not self._is_on_alt_screen:  # A tall board has left its last frame on the main screen.
            self._console.clear()
        self._leave_alt_screen()
        self._console.print()
        self._console.print(frame_for(self._console, scene, notes))

    def _draw(self, scene: Scene, notes: Notes) -> None:
        console = self._console
        frame = frame_for(console, scene, notes)
        if not self._is_live:
            console.print()
            console.print(frame)
            return

        if frame.plain.count("\n") >= console.height:
            frame.append("\nThe board does not fit this terminal: scroll up, enlarge it, or use --window.", "dim")
        # The alternate screen keeps the user's scrollback clean, but cannot scroll, so a tall board does without.
        # The notes count as a fixed number of lines, so that they do not switch the screen from frame to frame.
        height_without_notes = frame.plain.count("\n") - len(notes.lines)
        if height_without_notes + _SPARE_LINES >= console.height:
            self._leave_alt_screen()
        else:
            self._enter_alt_screen()
        console.clear()
        console.print(frame)

    def _enter_alt_screen(self) -> None:
        if not self._is_on_alt_screen:
            self._is_on_alt_screen = True
            self._console.set_alt_screen(True)

    def _leave_alt_screen(self) -> None:
        if self._is_on_alt_screen:
            self._console.set_alt_screen(False)
            self._is_on_alt_screen = False

    def _read(self, question: str) -> str:
        """Ask a question, and return the answer. Raise `Left` if the person quits or the input ends."""
        self._console.print(Text(question), end="")
        line = self._early_line
        self._early_line = ""
        if not line and sys.stdin:
            line = _read_line()
        was_enter_echoed = self._is_typed and self._is_live and line.endswith("\n")
        if not was_enter_echoed:
            self._console.print()
        answer = line.lstrip(_BYTE_ORDER_MARK).strip()
        if not line or answer.lower() in _QUIT_WORDS:
            raise Left
        return answer

    def _drop_early_keys(self) -> None:
        """Drop what was typed during the delay, lest an Enter dismiss the next frame before the person has seen it."""
        if self._is_typed:
            with suppress(ImportError):  # Windows has no termios.
                import termios

                termios.tcflush(sys.stdin, termios.TCIFLUSH)
