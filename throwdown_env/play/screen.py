"""This module says what a screen must do, whether it is the terminal, a window or a GIF."""

from typing import Protocol

from throwdown_env.core.scene import Notes, Scene

KEEP_PASSING = -1  # in place of an action


class Left(Exception):
    """The person has quit, closed the window or ended the input."""


class Screen(Protocol):
    """A screen shows frames, each of which is a scene with notes."""

    def show(self, scene: Scene, notes: Notes) -> None:
        """Show a frame for the time between two moves."""

    def finish(self, scene: Scene, notes: Notes) -> None:
        """Show the last frame. A window then waits to be closed, and a GIF is written."""


class Prompter(Screen, Protocol):
    """A prompter is a screen at which a person can also move.

    Use one inside the `opened()` of its class. That block raises `Left` if the person leaves instead of answering.
    """

    def ask(self, scene: Scene, notes: Notes) -> int:
        """Return a legal action, or `KEEP_PASSING` if the notes allow it. All else gets a reason and another try."""

    def hold(self, scene: Scene, notes: Notes) -> None:
        """Show a frame until the person moves on."""
