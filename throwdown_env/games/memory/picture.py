"""This module paints Memory's board. A card that is face down but known shows its face small, on its back."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from throwdown_env.core.canvas import BACK, FAINT, INK, WHITE, Canvas, Picture, seat_tint
from throwdown_env.core.scene import Notes
from throwdown_env.core.sprites import SMOOTHING, Sprite, sprite_of, tile_image, write_on
from throwdown_env.games.memory.faces import Face
from throwdown_env.games.memory.scene import Card, MemoryScene

_BLOCK_CELLS = 32  # A longer side of the board is folded into blocks of this many cells.
_KNOWN_BACK = "#cbd6e2"  # the colour behind the small face on a known card's back

# These sizes are in pixels. A pitch is the distance from one card to the next.
_SMALLEST_PITCH = 50
_LARGEST_PITCH = 88
_USUAL_WIDTH = 1000
_USUAL_HEIGHT = 600
_LABEL_ROOM = 28  # for the numbers of rows and columns
_LABEL_SIZE = 15

Polygon = np.ndarray  # (points, 2): x to the right and y downwards, each from about -1 to 1
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_STEM = np.array([(0, 0), (0.34, 0.98), (-0.34, 0.98)])


def _disc(radius: float, x: float = 0, y: float = 0) -> Polygon:
    return np.stack([x + radius * np.cos(_ANGLES), y + radius * np.sin(_ANGLES)], 1)


def _bar(half_width: float, half_height: float, y: float = 0) -> Polygon:
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return square * (half_width, half_height) + (0, y)


def _slanted(polygon: Polygon) -> Polygon:
    """Turn a polygon by 45 degrees."""
    return polygon @ np.array([(1, 1), (-1, 1)]) / np.sqrt(2)


def _star() -> Polygon:
    angles = np.arange(10) * np.pi / 5
    radii = np.tile([1, 0.42], 5)
    return np.stack([radii * np.sin(angles), 0.08 - radii * np.cos(angles)], 1)


def _heart() -> Polygon:
    x = 0.95 * np.sin(_ANGLES) ** 3
    height = 13 * np.cos(_ANGLES) - 5 * np.cos(2 * _ANGLES) - 2 * np.cos(3 * _ANGLES) - np.cos(4 * _ANGLES)
    return np.stack([x, -0.15 - height / 16], 1)


class Shape(NamedTuple):
    """A symbol is drawn by filling some polygons, and then cutting a hole out of them if it has one."""

    filled: list[Polygon]
    hole: Polygon | None = None


SHAPES = {
    "circle": Shape([_disc(0.85)]),
    "square": Shape([_bar(0.75, 0.75)]),
    "triangle": Shape([np.array([(0, -0.88), (0.95, 0.78), (-0.95, 0.78)])]),
    "star": Shape([_star()]),
    "heart": Shape([_heart()]),
    "diamond": Shape([np.array([(0, -1), (0.68, 0), (0, 1), (-0.68, 0)])]),
    "club": Shape([_disc(0.41, 0, -0.54), _disc(0.41, -0.52, 0.2), _disc(0.41, 0.52, 0.2), _disc(0.25), _STEM]),
    "spade": Shape([_heart() * (0.85, -0.85) - (0, 0.2), _STEM]),
    "plus": Shape([_bar(0.9, 0.28), _bar(0.28, 0.9)]),
    "cross": Shape([_slanted(_bar(1, 0.19)), _slanted(_bar(0.19, 1))]),
    "ring": Shape([_disc(0.88)], hole=_disc(0.54)),
    "moon": Shape([_disc(0.9, 0.1)], hole=_disc(0.76, 0.55, -0.14)),
    "bars": Shape([_bar(0.85, 0.17, y) for y in (-0.62, 0, 0.62)]),
}


def _fill(mask: Image.Image, polygon: Polygon, level: int) -> None:
    """Fill a polygon on a square mask, scaled so that it leaves a small margin."""
    pixels = mask.width * (0.5 + 0.46 * polygon)
    ImageDraw.Draw(mask).polygon(pixels.ravel().tolist(), level)


@lru_cache(maxsize=128)
def _symbol_masks(symbol: str, size: int) -> tuple[Image.Image, Image.Image]:
    """Return two masks of a symbol: one with a rim around it, and one without."""
    shape = SHAPES[symbol]
    mask = Image.new("L", (size * SMOOTHING, size * SMOOTHING))
    for polygon in shape.filled:
        _fill(mask, polygon, 255)
    if shape.hole is not None:
        _fill(mask, shape.hole, 0)
    with_rim = mask.filter(ImageFilter.MaxFilter(2 * SMOOTHING - 1))
    return with_rim.reduce(SMOOTHING), mask.reduce(SMOOTHING)


def _draw_face(image: Image.Image, face: Face, left: int, top: int, side: int) -> None:
    """Draw a face into a square: its symbol and its colour's letter, or else its pair number."""
    if not (face.symbol and face.color):
        middle = (left + side / 2, top + side / 2)
        write_on(image, middle, str(face.pair), side // 2, INK, room=side - 4)
        return
    with_rim, without_rim = _symbol_masks(face.symbol.name, round(side * 0.66))
    inset = round(side * 0.29)
    corner = (left + inset, top + inset)
    image.paste(INK, corner, with_rim)
    image.paste(face.color.code, corner, without_rim)
    for shift in (0, 0.6):  # The letter is written twice, since Pillow's own font has no bold.
        place = (left + side * 0.17 + shift, top + side * 0.2)
        write_on(image, place, face.color.letter.upper(), inset + 2, INK)


def _taken_image(face: Face | None, taker: int, side: int) -> Image.Image:
    """Draw a taken card in its taker's tint, with its face faded."""
    image = tile_image(side, side, seat_tint(taker)).copy()
    if face:
        with_face = image.copy()
        _draw_face(with_face, face, round(side * 0.17), 1, round(side * 0.64))
        image = Image.blend(image, with_face, 0.45)
    write_on(image, (side / 2, side * 0.81), f"p{taker}", max(12, side // 5), INK)
    return image


def _card_image(card: Card, side: int) -> Image.Image:
    """Draw one card, as a square with sides of this many pixels."""
    if card.taken_by is not None:
        return _taken_image(card.face, card.taken_by, side)
    if card.is_up:
        image = tile_image(side, side, WHITE, INK, 2).copy()
        if card.face:
            _draw_face(image, card.face, 0, 0, side)
        return image
    image = tile_image(side, side, BACK).copy()
    if card.face:
        inset = round(side * 0.13)
        inner_side = side - 2 * inset
        image.alpha_composite(tile_image(inner_side, inner_side, _KNOWN_BACK), (inset, inset))
        _draw_face(image, card.face, inset, inset, inner_side)
    return image


@lru_cache(maxsize=2048)
def _sprite(card: Card, side: int) -> Sprite:
    face = card.face
    if face and face.symbol and face.pair:  # Its pair number is not shown, and changes from game to game.
        return _sprite(card._replace(face=face._replace(pair=0)), side)
    return sprite_of(_card_image(card, side))


def _pitch(n_cards_across: int, n_cards_down: int) -> int:
    """Return the pitch at which this many cards fill the usual room, within its limits."""
    fitting_pitch = min(_USUAL_WIDTH // n_cards_across, _USUAL_HEIGHT // n_cards_down)
    return max(_SMALLEST_PITCH, min(_LARGEST_PITCH, fitting_pitch))


def paint(scene: MemoryScene, notes: Notes) -> Picture:
    """Paint the board, with the numbers of its rows and columns.

    A long board is folded: further rows go into blocks to the right, and further columns into blocks below.
    """
    game = scene.game
    rows_in_a_block = min(game.n_rows, _BLOCK_CELLS)
    columns_in_a_block = min(game.n_cols, _BLOCK_CELLS)
    blocks_across = ceil(game.n_rows / _BLOCK_CELLS)
    blocks_down = ceil(game.n_cols / _BLOCK_CELLS)
    pitch = _pitch(columns_in_a_block * blocks_across, rows_in_a_block * blocks_down)
    side = pitch - pitch // 12
    block_width = _LABEL_ROOM + columns_in_a_block * pitch
    block_height = _LABEL_ROOM + rows_in_a_block * pitch
    canvas = Canvas(blocks_across * block_width + _LABEL_ROOM, blocks_down * block_height, scene, notes)

    for cell, card in enumerate(scene.cards):
        row, column = divmod(cell, game.n_cols)
        blocks_to_the_left, row_in_block = divmod(row, _BLOCK_CELLS)
        blocks_above, column_in_block = divmod(column, _BLOCK_CELLS)
        left = blocks_to_the_left * block_width + _LABEL_ROOM + column_in_block * pitch
        top = blocks_above * block_height + _LABEL_ROOM + row_in_block * pitch
        if row_in_block == 0:
            canvas.write((left + side / 2, top - _LABEL_ROOM / 2), str(column + 1), _LABEL_SIZE, FAINT)
        if column_in_block == 0:
            canvas.write((left - 5, top + side / 2), str(row + 1), _LABEL_SIZE, FAINT, "rm", _LABEL_ROOM - 5)
        canvas.paste(_sprite(card, side), left, top)
        canvas.add_target((left, top, left + side, top + side), cell)
    return canvas.finish()
