"""Two teams as a picture: their table, with a tile for each member beside its row or above its column."""

from PIL import Image

from throwdown_env.core import canvas
from throwdown_env.core.canvas import (
    FAINT,
    INK,
    PAPER,
    SPENT,
    WHITE,
    Box,
    Picture,
    lay,
    seat_tint,
    tile,
    write,
)
from throwdown_env.core.scene import Notes
from throwdown_env.games.teams.scene import FREE_ROLE, Member, TableScene, percent

_GAP, _ROW, _HEAD, _ROLE = 4, 46, 54, 56  # the last is the room for a row's role
_GOOD, _BAD = (120, 190, 160), (232, 150, 130)


def _fill(chance: float) -> str:
    """White at even chances. The figure is written on it too."""
    colour, share = _GOOD if chance > 0.5 else _BAD, round(abs(2 * chance - 1), 1)
    return "#" + "".join(f"{round(255 + (each - 255) * share):02x}" for each in colour)


def _role(member: Member) -> str:
    """Return the word beside a member's tile. The tile itself shows that it is paired."""
    return FREE_ROLE if member.is_paired else member.role


def _draw_member(image: Image.Image, member: Member, box: Box, notes: Notes) -> None:
    left, top, right, bottom = box
    is_paired, middle = member.is_paired, (left + right) / 2
    edge, thickness = None if is_paired else INK, 3 if _role(member) else 1
    lay(
        image,
        tile(right - left, bottom - top, SPENT if is_paired else seat_tint(member.seat), edge, thickness),
        left,
        top,
    )
    write(
        image,
        (middle, top + (11 if member.name else 18)),
        member.label,
        12 if member.name else 18,
        FAINT if is_paired else INK,
    )
    write(image, (middle, top + 24), member.name, 13, FAINT if is_paired else INK, room=right - left - 8)
    canvas.annotate(image, box, member.action, notes)


def paint(scene: TableScene, notes: Notes) -> Picture:
    n, has_names = len(scene.rows), bool(scene.game.names)
    pitch, names = 84 if has_names and n <= 8 else 60, 130 if has_names else 64
    left, top = _ROLE + names + _GAP, 20 + _HEAD
    image = Image.new("RGB", (left + n * pitch, top + n * _ROW), PAPER)
    write(image, (left - 12, top - _HEAD / 2), "chances, %", 13, FAINT, "rm")
    targets = {}
    for number, (row, column) in enumerate(zip(scene.rows, scene.columns, strict=True)):
        x, y = left + number * pitch, top + number * _ROW
        write(image, (_ROLE - 6, y + (_ROW - _GAP) / 2), _role(row), 13, anchor="rm", room=_ROLE - 6)
        write(image, (x + (pitch - _GAP) / 2, 9), _role(column), 13)
        for member, box in (
            (row, (_ROLE, y, left - _GAP, y + _ROW - _GAP)),
            (column, (x, 20, x + pitch - _GAP, top - _GAP)),
        ):
            _draw_member(image, member, box, notes)
            if member.action is not None:
                targets[member.action] = box
        for other, chance in zip(scene.columns, scene.chances[number], strict=True):
            is_pairing, x = (number, other.number) in scene.pairings, left + other.number * pitch
            is_out = not is_pairing and (row.is_paired or other.is_paired)
            lay(
                image,
                tile(pitch - _GAP, _ROW - _GAP, SPENT if is_out else _fill(chance), INK if is_pairing else None, 3),
                x,
                y,
            )
            write(image, (x + (pitch - _GAP) / 2, y + (_ROW - _GAP) / 2), percent(chance), 17, WHITE if is_out else INK)
    return canvas.framed(Picture(image, targets), scene, notes)
