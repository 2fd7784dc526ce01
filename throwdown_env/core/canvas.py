"""What the pictures of all games share. Importing this needs Pillow."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from throwdown_env.core.scene import Notes, Scene, headline, standings

Box = tuple[int, int, int, int]  # left, top, right, bottom

PAPER, INK, FAINT, WHITE = "#f6f3ec", "#22262b", "#6d727a", "#ffffff"
BACK, SPENT, MARK, BADGE = "#34506f", "#e3dfd5", "#d81b60", "#ffd24d"
MARGIN, MIN_WIDTH = 20, 520
SMOOTHING = 3  # Shapes are drawn this many times larger and then reduced, as Pillow smooths no edges.
_SEAT_TINTS = ("#bfdcf2", "#f7d3a6", "#bfe6d3", "#eccadd", "#f3eeb0", "#d3cbee", "#d9d9d9", "#e6c2b8")
_LINE, _CHIP_WIDTH, _NOTE_LINES = 22, 236, 5


class Picture(NamedTuple):
    image: Image.Image
    targets: dict[int, Box]  # where to click for each action


def seat_tint(seat: int) -> str:
    return _SEAT_TINTS[seat % len(_SEAT_TINTS)]


@cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def write(
    image: Image.Image,
    place: tuple[float, float],
    text: str,
    size: int,
    color: str = INK,
    anchor: str = "mm",
    room: float = 1e9,
) -> None:
    """One line, made smaller and at last cut, so that it fits into `room` pixels."""
    least = min(size, 9)
    while size > least and font(size).getlength(text) > room:
        size -= 1
    while len(text) > 3 and font(size).getlength(text) > room:
        text = text[: min(len(text) - 3, 200)] + ".."
    ImageDraw.Draw(image).text(place, text, color, font(size), anchor)


@lru_cache(maxsize=256)
def tile(width: int, height: int, fill: str | None, edge: str | None = None, thickness: int = 1) -> Image.Image:
    """A rounded rectangle. It is shared, so copy it before drawing on it."""
    image = Image.new("RGBA", (width * SMOOTHING, height * SMOOTHING))
    box, radius = (0, 0, image.width - 1, image.height - 1), min(width, height, 70) * SMOOTHING // 7
    ImageDraw.Draw(image).rounded_rectangle(box, radius, fill, edge, thickness * SMOOTHING)
    return image.reduce(SMOOTHING)


def lay(image: Image.Image, sprite: Image.Image, left: int, top: int) -> None:
    image.paste(sprite, (left, top), sprite)


def annotate(image: Image.Image, box: Box, action: int | None, notes: Notes) -> None:
    """Ring a best move, and put the action's probability on the lower edge of its box."""
    left, top, right, bottom = box
    if action in notes.best:
        for color, thickness in ((WHITE, 8), (MARK, 4)):  # The white shows it to those who see red as dark.
            lay(image, tile(right - left + 4, bottom - top + 4, None, color, thickness), left - 2, top - 2)
    if text := notes.probability_text(action):
        size = max(10, min(14, (right - left) // 4))
        width, middle = 3 * size, (left + right) // 2
        lay(image, tile(width, size + 4, BADGE), middle - width // 2, bottom - size - 3)
        write(image, (middle, bottom - size // 2 - 1), text, size)


def _wrapped(lines: list[str], room: int) -> list[str]:
    wrapped = []
    for line in lines:
        wrapped.append("")
        for word in line.split():
            if wrapped[-1] and font(15).getlength(f"{wrapped[-1]} {word}") > room:
                wrapped.append("")
            wrapped[-1] = f"{wrapped[-1]} {word}".strip()
    return wrapped


def framed(board: Picture, scene: Scene, notes: Notes) -> Picture:
    """The board, with the leaderboard, the headline and the notes under it. Its size is the same all game."""
    width = max(MIN_WIDTH, board.image.width + 2 * MARGIN)
    width += width % 2  # Video encoders want even sizes.
    room = width - 2 * MARGIN
    in_a_row = min(len(scene.points), room // _CHIP_WIDTH)
    top = board.image.height + 2 * MARGIN
    below = top + -(-len(scene.points) // in_a_row) * (_LINE + 8) + 8
    n_lines = _NOTE_LINES if notes.players else 0
    height = below + (1 + n_lines) * _LINE + MARGIN // 2
    image = Image.new("RGB", (width, height + height % 2), PAPER)
    shift = (width - board.image.width) // 2
    image.paste(board.image, (shift, MARGIN))
    chip = room // in_a_row - 4
    for index, (place, seat, points) in enumerate(standings(scene)):
        left, upper = MARGIN + 2 + index % in_a_row * (chip + 4), top + index // in_a_row * (_LINE + 8)
        lay(image, tile(chip, _LINE + 4, seat_tint(seat), INK if seat == scene.mover else None, 2), left, upper)
        write(image, (left + 8, upper + 13), f"{place}. {notes.name(seat)}", 15, anchor="lm", room=chip - 46)
        write(image, (left + chip - 8, upper + 13), points, 17, anchor="rm")
    if not (scene.is_fleeting and notes.lines):
        write(image, (MARGIN, below), headline(scene, notes), 17, anchor="la", room=room)
    for index, line in enumerate(_wrapped(list(notes.lines), room)[-n_lines:] if n_lines else [], 1):
        write(image, (MARGIN, below + 4 + index * _LINE), line, 15, "#444a52", "la", room)
    targets = {
        action: (left + shift, upper + MARGIN, right + shift, lower + MARGIN)
        for action, (left, upper, right, lower) in board.targets.items()
    }
    return Picture(image, targets)
