"""The environments of `adapters.jax` keep each game in this Pgx state."""

import os
import textwrap
from html import escape
from pathlib import Path
from typing import Protocol

import jax
import numpy as np
import pgx
from pgx._src import struct

from throwdown_env.core.jax_tools import Array
from throwdown_env.support.files import write_atomically

# The entries of `State._seats`.
LEARNERS_SEAT = 0
DRAWN_OPPONENT = 1  # its place in the list of opponents

# Sizes in a picture, in pixels.
_CHARACTER_WIDTH = 9
_LINE_HEIGHT = 20
_MARGIN = 10


class Position(Protocol):
    """A position is a game's own named tuple of arrays. The adapter reads only these fields."""

    mover: Array
    over: Array


@struct.dataclass  # Pgx's own, which also registers a state with `flax.serialization`.
class State(pgx.State):
    """A state has Pgx's fields. Those with an underscore hold the true position, so give a policy only the others."""

    _x: Position
    _seats: Array  # with an opponent: the learner's seat, and which opponent the game drew
    _unpaid: Array  # what the learner got before its first move
    _env_id: str = struct.field(pytree_node=False)

    @property
    def env_id(self) -> str:
        return self._env_id

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """Draw the whole position, hidden cards included, as its named arrays. Pgx can draw only its own boards."""
        paragraphs = [self.env_id]
        for path, array in jax.tree_util.tree_leaves_with_path(self._x):
            name = jax.tree_util.keystr(path)[1:]  # without the leading dot
            paragraphs.append(f"{name} = {np.asarray(array).tolist()}")
        lines = []
        for paragraph in paragraphs:
            lines += textwrap.wrap(paragraph, 100, max_lines=20)
        return _text_as_svg(lines, is_dark=color_theme == "dark", scale=scale or 1)

    def save_svg(
        self, filename: str | os.PathLike[str], *, color_theme: str | None = None, scale: float | None = None
    ) -> None:
        write_atomically(Path(filename), self.to_svg(color_theme=color_theme, scale=scale))


def _text_as_svg(lines: list[str], is_dark: bool, scale: float) -> str:
    ink = "white" if is_dark else "black"
    paper = "black" if is_dark else "white"
    width = _CHARACTER_WIDTH * max(map(len, lines)) + 2 * _MARGIN
    height = _LINE_HEIGHT * len(lines) + _MARGIN
    texts = ""
    for number, line in enumerate(lines, 1):
        texts += f'<text x="{_MARGIN}" y="{_LINE_HEIGHT * number}">{escape(line)}</text>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width * scale}">'
        f'<rect width="100%" height="100%" fill="{paper}"/>'
        f'<g font-family="monospace" font-size="14" fill="{ink}">{texts}</g></svg>'
    )
