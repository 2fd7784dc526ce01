"""This module paints two teams: their table, with a tile for each member beside its row or above its column."""

from functools import lru_cache
from typing import NamedTuple

from throwdown_env.core.canvas import FAINT, INK, SPENT, WHITE, Box, Canvas, Picture, seat_tint
from throwdown_env.core.scene import Notes
from throwdown_env.core.sprites import tile
from throwdown_env.games.teams.scene import FREE_ROLE, Member, TableScene, percent

# Sizes are in pixels.
_GAP = 4
_ROW_PITCH = 46
_CELL_HEIGHT = _ROW_PITCH - _GAP
_ROLE_WIDTH = 56  # left of the rows' tiles
_ROLE_HEIGHT = 20  # above the columns' tiles
_HEAD_HEIGHT = 54  # of the columns' tiles, with their gap
_TABLE_TOP = _ROLE_HEIGHT + _HEAD_HEIGHT
_MOST_WIDE_COLUMNS = 8

_GOOD = (120, 190, 160)
_BAD = (232, 150, 130)


class _Grid(NamedTuple):
    """A grid says where the table's cells lie, which depends on the room that the members' names take."""

    left: int
    column_pitch: int

    def cell(self, row: int, column: int) -> Box:
        left = self.left + column * self.column_pitch
        top = _TABLE_TOP + row * _ROW_PITCH
        return left, top, left + self.column_pitch - _GAP, top + _CELL_HEIGHT


def _grid_for(scene: TableScene) -> _Grid:
    has_names = bool(scene.game.names)
    row_tile_width = 130 if has_names else 64
    has_wide_columns = has_names and len(scene.columns) <= _MOST_WIDE_COLUMNS
    return _Grid(left=_ROLE_WIDTH + row_tile_width + _GAP, column_pitch=84 if has_wide_columns else 60)


@lru_cache(maxsize=1024)
def _colour_of(chance: float) -> str:
    """Return a cell's colour, which is white at even chances. The figure is written on it too."""
    full_colour = _GOOD if chance > 0.5 else _BAD
    strength = round(abs(2 * chance - 1), 1)
    red, green, blue = (round(255 + (channel - 255) * strength) for channel in full_colour)
    return f"#{red:02x}{green:02x}{blue:02x}"


def _shown_role(member: Member) -> str:
    """Return the word beside a member's tile. The tile itself shows that it is paired."""
    return FREE_ROLE if member.is_paired else member.role


def _draw_member(canvas: Canvas, member: Member, box: Box) -> None:
    left, top, right, bottom = box
    width = right - left
    height = bottom - top
    if member.is_paired:
        face = tile(width, height, SPENT)
        ink = FAINT
    else:
        thickness = 1 if member.role == FREE_ROLE else 3
        face = tile(width, height, seat_tint(member.seat), INK, thickness)
        ink = INK
    canvas.paste(face, left, top)

    middle = (left + right) / 2
    if member.name:
        canvas.write((middle, top + 11), member.label, 12, ink)
        canvas.write((middle, top + 24), member.name, 13, ink, room=width - 8)
    else:
        canvas.write((middle, top + 18), member.label, 18, ink)
    canvas.add_target(box, member.action)


def _draw_cell(canvas: Canvas, scene: TableScene, row: Member, column: Member, box: Box) -> None:
    """Draw one chance. A pairing has a rim, and one that can no longer be made is greyed out."""
    left, top, right, bottom = box
    chance = scene.chances[row.number][column.number]
    is_pairing = (row.number, column.number) in scene.pairings
    is_ruled_out = not is_pairing and (row.is_paired or column.is_paired)
    fill = SPENT if is_ruled_out else _colour_of(chance)
    edge = INK if is_pairing else None
    canvas.paste(tile(right - left, bottom - top, fill, edge, 3), left, top)
    centre = ((left + right) / 2, (top + bottom) / 2)
    canvas.write(centre, percent(chance), 17, WHITE if is_ruled_out else INK)


def paint(scene: TableScene, notes: Notes) -> Picture:
    """Return the picture of a scene, with the box in which each legal action is clicked."""
    n = len(scene.rows)
    grid = _grid_for(scene)
    canvas = Canvas(grid.left + n * grid.column_pitch, _TABLE_TOP + n * _ROW_PITCH, scene, notes)
    canvas.write((grid.left - 12, _TABLE_TOP - _HEAD_HEIGHT / 2), "chances, %", 13, FAINT, "rm")

    for number, (row, column) in enumerate(zip(scene.rows, scene.columns, strict=True)):
        left, top, right, bottom = grid.cell(number, number)  # The diagonal's cell places both members.
        canvas.write((_ROLE_WIDTH - 6, (top + bottom) / 2), _shown_role(row), 13, anchor="rm", room=_ROLE_WIDTH - 6)
        canvas.write(((left + right) / 2, 9), _shown_role(column), 13)
        row_box = (_ROLE_WIDTH, top, grid.left - _GAP, bottom)
        column_box = (left, _ROLE_HEIGHT, right, _TABLE_TOP - _GAP)
        _draw_member(canvas, row, row_box)
        _draw_member(canvas, column, column_box)
        for opponent in scene.columns:
            _draw_cell(canvas, scene, row, opponent, grid.cell(number, opponent.number))
    return canvas.finish()
