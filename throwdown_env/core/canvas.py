"""A canvas paints what the pictures of all games share. Importing this needs Pillow."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from throwdown_env.core.scene import Notes, Scene, headline, shows_headline, standings
from throwdown_env.core.sprites import N_CHANNELS, Sprite, blend, font, lettering, tile

Box = tuple[int, int, int, int]  # left, top, right, bottom

PAPER = "#f6f3ec"
INK = "#22262b"
FAINT = "#6d727a"
WHITE = "#ffffff"
BACK = "#34506f"  # of a hidden card
SPENT = "#e3dfd5"  # what is out of play
MARK = "#d81b60"  # the ring round a best move
BADGE = "#ffd24d"  # behind a probability
_NOTE_INK = "#444a52"
_SEAT_TINTS = ("#bfdcf2", "#f7d3a6", "#bfe6d3", "#eccadd", "#f3eeb0", "#d3cbee", "#d9d9d9", "#e6c2b8")

# Lengths are in pixels. A chip is one seat's entry in the leaderboard.
MARGIN = 20
MIN_WIDTH = 520
_LINE_HEIGHT = 22
_LEAST_CHIP_WIDTH = 236
_CHIP_HEIGHT = _LINE_HEIGHT + 4
_CHIP_GAP = 4
_CHIP_PADDING = 8
_ROOM_FOR_POINTS = 30
_NOTE_FONT_SIZE = 15
_N_NOTE_LINES = 5


class Picture(NamedTuple):
    """A picture is an image, and the places in it that stand for actions."""

    pixels: np.ndarray  # uint8 (height, width, 3)
    targets: dict[int, Box]  # where to click for each action

    @property
    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels)


def seat_tint(seat: int) -> str:
    return _SEAT_TINTS[seat % len(_SEAT_TINTS)]


def _wrapped(notes: Iterable[str], room: int) -> list[str]:
    """Break each note into lines of at most `room` pixels."""
    lines = []
    for note in notes:
        line = ""
        for word in note.split():
            if not line:
                line = word
            elif font(_NOTE_FONT_SIZE).getlength(f"{line} {word}") <= room:
                line = f"{line} {word}"
            else:
                lines.append(line)
                line = word
        lines.append(line)
    return lines


def _made_even(length: int) -> int:
    """Round up to an even length, as video encoders want."""
    return length + length % 2


class Canvas:
    """A game paints its board on a canvas, in places that count from the board's corner, and then calls `finish`.

    That puts the leaderboard, the headline and the notes under the board. The size stays the same all game.
    """

    def __init__(self, board_width: int, board_height: int, scene: Scene, notes: Notes) -> None:
        self._scene = scene
        self._notes = notes
        self._targets: dict[int, Box] = {}
        width = _made_even(max(MIN_WIDTH, board_width + 2 * MARGIN))
        self._room = width - 2 * MARGIN
        n_seats = len(scene.points)
        self._n_chip_columns = min(n_seats, self._room // _LEAST_CHIP_WIDTH)
        n_chip_rows = math.ceil(n_seats / self._n_chip_columns)
        n_note_lines = _N_NOTE_LINES if notes.players else 0  # Only `play` and `watch` have notes, and name players.
        self._leaderboard_top = board_height + 2 * MARGIN
        self._headline_top = self._leaderboard_top + n_chip_rows * (_CHIP_HEIGHT + _CHIP_GAP) + 8
        height = _made_even(self._headline_top + (1 + n_note_lines) * _LINE_HEIGHT + MARGIN // 2)

        self._pixels = np.empty((height, width * N_CHANNELS), np.uint8)
        self._pixels[:] = np.frombuffer(bytes(ImageColor.getrgb(PAPER)) * width, np.uint8)
        # Places count from here.
        self._left = (width - board_width) // 2
        self._top = MARGIN

    def paste(self, sprite: Sprite, left: int, top: int) -> None:
        colors, opacities, sprite_left, sprite_top = sprite
        blend(self._pixels, colors, opacities, self._left + left + sprite_left, self._top + top + sprite_top)

    def write(
        self,
        place: tuple[float, float],
        text: str,
        size: int,
        color: str = INK,
        anchor: str = "mm",
        room: float = math.inf,
    ) -> None:
        """Write a line, made smaller and at last cut, so that it fits into `room` pixels. The `anchor` is Pillow's."""
        x, y = place
        self.paste(lettering(text, size, color, anchor, room, x % 1, y % 1), int(x), int(y))

    def add_target(self, box: Box, action: int | None) -> None:
        """Have a box stand for an action, if any. Ring a best move, and put its probability on the lower edge."""
        if action is None:
            return
        left, top, right, bottom = box
        self._targets[action] = (left + self._left, top + self._top, right + self._left, bottom + self._top)
        width = right - left
        height = bottom - top
        if action in self._notes.best:
            for color, thickness in ((WHITE, 8), (MARK, 4)):  # The white shows it to those who see red as dark.
                ring = tile(width + 4, height + 4, None, color, thickness)
                self.paste(ring, left - 2, top - 2)
        probability = self._notes.probability_text(action)
        if probability:
            font_size = max(10, min(14, width // 4))
            middle = (left + right) // 2
            badge_width = 3 * font_size
            self.paste(tile(badge_width, font_size + 4, BADGE), middle - badge_width // 2, bottom - font_size - 3)
            self.write((middle, bottom - font_size // 2 - 1), probability, font_size)

    def finish(self) -> Picture:
        """Paint all that lies under the board, and return the picture."""
        self._left = 0
        self._top = 0
        self._paint_leaderboard()
        if shows_headline(self._scene, self._notes):
            text = headline(self._scene, self._notes)
            self.write((MARGIN, self._headline_top), text, 17, anchor="la", room=self._room)
        if self._notes.players:
            self._paint_notes()
        return Picture(self._pixels.reshape(len(self._pixels), -1, N_CHANNELS), self._targets)

    def _paint_leaderboard(self) -> None:
        """Paint a chip for each seat, the best first. That of the seat to move has an edge."""
        chip_width = self._room // self._n_chip_columns - _CHIP_GAP
        room_for_name = chip_width - 2 * _CHIP_PADDING - _ROOM_FOR_POINTS
        for index, (place, seat, points) in enumerate(standings(self._scene)):
            row, column = divmod(index, self._n_chip_columns)
            chip_left = MARGIN + _CHIP_GAP // 2 + column * (chip_width + _CHIP_GAP)
            chip_top = self._leaderboard_top + row * (_CHIP_HEIGHT + _CHIP_GAP)
            edge = INK if seat == self._scene.mover else None
            self.paste(tile(chip_width, _CHIP_HEIGHT, seat_tint(seat), edge, 2), chip_left, chip_top)
            middle = chip_top + _CHIP_HEIGHT // 2
            name = f"{place}. {self._notes.name(seat)}"
            self.write((chip_left + _CHIP_PADDING, middle), name, 15, anchor="lm", room=room_for_name)
            self.write((chip_left + chip_width - _CHIP_PADDING, middle), points, 17, anchor="rm")

    def _paint_notes(self) -> None:
        """Write the last lines of the notes."""
        top = self._headline_top + _LINE_HEIGHT + 4
        last_lines = _wrapped(self._notes.lines, self._room)[-_N_NOTE_LINES:]
        for index, line in enumerate(last_lines):
            self.write((MARGIN, top + index * _LINE_HEIGHT), line, _NOTE_FONT_SIZE, _NOTE_INK, "la", self._room)
