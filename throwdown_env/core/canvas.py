"""These functions paint what the pictures of all games share. Importing this needs Pillow."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from throwdown_env.core.scene import Notes, Scene, headline, shows_headline, standings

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

SMOOTHING = 3  # Shapes are drawn this many times larger and then reduced, as Pillow smooths no edges.

# Lengths are in pixels. A chip is one seat's entry in the leaderboard.
MARGIN = 20
MIN_WIDTH = 520
_LINE_HEIGHT = 22
_LEAST_CHIP_WIDTH = 236
_CHIP_HEIGHT = _LINE_HEIGHT + 4
_CHIP_GAP = 4
_CHIP_PADDING = 8
_ROOM_FOR_POINTS = 30
_LEAST_FONT_SIZE = 9
_NOTE_FONT_SIZE = 15

_N_NOTE_LINES = 5
_LONGEST_CUT_TEXT = 200  # characters


class Picture(NamedTuple):
    """A picture is an image, and the places in it that stand for actions."""

    image: Image.Image
    targets: dict[int, Box]  # where to click for each action


def seat_tint(seat: int) -> str:
    return _SEAT_TINTS[seat % len(_SEAT_TINTS)]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def write(
    image: Image.Image,
    place: tuple[float, float],
    text: str,
    size: int,
    color: str = INK,
    anchor: str = "mm",
    room: float = math.inf,
) -> None:
    """Write one line, made smaller and at last cut, so that it fits into `room` pixels. The `anchor` is Pillow's."""
    while size > _LEAST_FONT_SIZE and font(size).getlength(text) > room:
        size -= 1
    while len(text) > 3 and font(size).getlength(text) > room:
        n_kept = min(len(text) - 3, _LONGEST_CUT_TEXT)  # With the dots, that is one character less.
        text = text[:n_kept] + ".."
    ImageDraw.Draw(image).text(place, text, color, font(size), anchor)


@lru_cache(maxsize=256)
def tile(width: int, height: int, fill: str | None, edge: str | None = None, thickness: int = 1) -> Image.Image:
    """Return a rounded rectangle. It is shared, so copy it before drawing on it."""
    image = Image.new("RGBA", (width * SMOOTHING, height * SMOOTHING))
    box = (0, 0, image.width - 1, image.height - 1)
    radius = min(width, height, 70) * SMOOTHING // 7
    ImageDraw.Draw(image).rounded_rectangle(box, radius, fill, edge, thickness * SMOOTHING)
    return image.reduce(SMOOTHING)


def paste(image: Image.Image, sprite: Image.Image, left: int, top: int) -> None:
    """Paste a sprite, with the image showing through where it is transparent."""
    image.paste(sprite, (left, top), sprite)


def annotate(image: Image.Image, box: Box, action: int | None, notes: Notes) -> None:
    """Ring a best move, and put the action's probability on the lower edge of its box."""
    left, top, right, bottom = box
    width = right - left
    height = bottom - top
    if action in notes.best:
        for color, thickness in ((WHITE, 8), (MARK, 4)):  # The white shows it to those who see red as dark.
            ring = tile(width + 4, height + 4, None, color, thickness)
            paste(image, ring, left - 2, top - 2)
    probability = notes.probability_text(action)
    if probability:
        font_size = max(10, min(14, width // 4))
        middle = (left + right) // 2
        badge = tile(3 * font_size, font_size + 4, BADGE)
        paste(image, badge, middle - badge.width // 2, bottom - font_size - 3)
        write(image, (middle, bottom - font_size // 2 - 1), probability, font_size)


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


def _paint_leaderboard(image: Image.Image, scene: Scene, notes: Notes, top: int, room: int, n_columns: int) -> None:
    """Paint a chip for each seat, the best first. That of the seat to move has an edge."""
    chip_width = room // n_columns - _CHIP_GAP
    room_for_name = chip_width - 2 * _CHIP_PADDING - _ROOM_FOR_POINTS
    for index, (place, seat, points) in enumerate(standings(scene)):
        row, column = divmod(index, n_columns)
        chip_left = MARGIN + _CHIP_GAP // 2 + column * (chip_width + _CHIP_GAP)
        chip_top = top + row * (_CHIP_HEIGHT + _CHIP_GAP)
        edge = INK if seat == scene.mover else None
        paste(image, tile(chip_width, _CHIP_HEIGHT, seat_tint(seat), edge, 2), chip_left, chip_top)
        middle = chip_top + _CHIP_HEIGHT // 2
        name = f"{place}. {notes.name(seat)}"
        write(image, (chip_left + _CHIP_PADDING, middle), name, 15, anchor="lm", room=room_for_name)
        write(image, (chip_left + chip_width - _CHIP_PADDING, middle), points, 17, anchor="rm")


def _paint_notes(image: Image.Image, notes: Notes, top: int, room: int) -> None:
    """Write the last lines of the notes."""
    last_lines = _wrapped(notes.lines, room)[-_N_NOTE_LINES:]
    for index, line in enumerate(last_lines):
        write(image, (MARGIN, top + index * _LINE_HEIGHT), line, _NOTE_FONT_SIZE, _NOTE_INK, "la", room)


def _made_even(length: int) -> int:
    """Round up to an even length, as video encoders want."""
    return length + length % 2


def _shifted(box: Box, rightwards: int, downwards: int) -> Box:
    left, top, right, bottom = box
    return left + rightwards, top + downwards, right + rightwards, bottom + downwards


def framed_picture(board: Picture, scene: Scene, notes: Notes) -> Picture:
    """Put the leaderboard, the headline and the notes under a board. The size stays the same all game."""
    width = _made_even(max(MIN_WIDTH, board.image.width + 2 * MARGIN))
    room = width - 2 * MARGIN
    n_seats = len(scene.points)
    n_chip_columns = min(n_seats, room // _LEAST_CHIP_WIDTH)
    n_chip_rows = math.ceil(n_seats / n_chip_columns)
    n_note_lines = _N_NOTE_LINES if notes.players else 0  # Only `play` and `watch` have notes, and they name players.

    board_left = (width - board.image.width) // 2
    leaderboard_top = board.image.height + 2 * MARGIN
    headline_top = leaderboard_top + n_chip_rows * (_CHIP_HEIGHT + _CHIP_GAP) + 8
    notes_top = headline_top + _LINE_HEIGHT + 4
    height = _made_even(headline_top + (1 + n_note_lines) * _LINE_HEIGHT + MARGIN // 2)

    image = Image.new("RGB", (width, height), PAPER)
    image.paste(board.image, (board_left, MARGIN))
    _paint_leaderboard(image, scene, notes, leaderboard_top, room, n_chip_columns)
    if shows_headline(scene, notes):
        write(image, (MARGIN, headline_top), headline(scene, notes), 17, anchor="la", room=room)
    if n_note_lines:
        _paint_notes(image, notes, notes_top, room)
    targets = {action: _shifted(box, board_left, MARGIN) for action, box in board.targets.items()}
    return Picture(image, targets)
