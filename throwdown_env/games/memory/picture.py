"""Memory as a picture. A card that is face down but known shows its face small, on its back."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from throwdown_env.core import canvas
from throwdown_env.core.canvas import BACK, FAINT, INK, PAPER, SMOOTHING, WHITE, Picture, lay, tile, write
from throwdown_env.core.scene import Notes
from throwdown_env.games.memory.scene import Card, Face, MemoryScene

Polygon = np.ndarray  # (points, 2)
_TURN = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_STEM = np.array([(0, 0), (0.34, 0.98), (-0.34, 0.98)])
_BLOCK = 32  # A longer side of the board is folded into blocks of this many cells.
_SMALLEST_CELL, _LARGEST_CELL = 50, 88
_USUAL_ROOM = (1000, 600)
_LABELS = 28  # pixels for the numbers of rows and columns


def _disc(radius: float, x: float = 0, y: float = 0) -> Polygon:
    return np.stack([x + radius * np.cos(_TURN), y + radius * np.sin(_TURN)], 1)


def _bar(half_width: float, half_height: float, y: float = 0) -> Polygon:
    return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (half_width, half_height) + (0, y)


def _slanted(polygon: Polygon) -> Polygon:
    return polygon @ np.array([(1, 1), (-1, 1)]) / np.sqrt(2)


def _star() -> Polygon:
    angles, radii = np.arange(10) * np.pi / 5, np.tile([1, 0.42], 5)
    return np.stack([radii * np.sin(angles), 0.08 - radii * np.cos(angles)], 1)


def _heart() -> Polygon:
    height = sum(weight * np.cos(times * _TURN) for times, weight in enumerate((13, -5, -2, -1), 1))
    return np.stack([0.95 * np.sin(_TURN) ** 3, -0.15 - height / 16], 1)


# By name: the parts to fill, and the parts to cut out of those.
SHAPES: dict[str, tuple[list[Polygon], list[Polygon]]] = {
    "circle": ([_disc(0.85)], []),
    "square": ([_bar(0.75, 0.75)], []),
    "triangle": ([np.array([(0, -0.88), (0.95, 0.78), (-0.95, 0.78)])], []),
    "star": ([_star()], []),
    "heart": ([_heart()], []),
    "diamond": ([np.array([(0, -1), (0.68, 0), (0, 1), (-0.68, 0)])], []),
    "club": ([_disc(0.41, 0, -0.54), _disc(0.41, -0.52, 0.2), _disc(0.41, 0.52, 0.2), _disc(0.25), _STEM], []),
    "spade": ([_heart() * (0.85, -0.85) - (0, 0.2), _STEM], []),
    "plus": ([_bar(0.9, 0.28), _bar(0.28, 0.9)], []),
    "cross": ([_slanted(_bar(1, 0.19)), _slanted(_bar(0.19, 1))], []),
    "ring": ([_disc(0.88)], [_disc(0.54)]),
    "moon": ([_disc(0.9, 0.1)], [_disc(0.76, 0.55, -0.14)]),
    "bars": ([_bar(0.85, 0.17, y) for y in (-0.62, 0, 0.62)], []),
}


@lru_cache(maxsize=128)
def _outline(symbol: str, size: int) -> tuple[Image.Image, Image.Image]:
    """Masks of a symbol with a rim, and without."""
    side = size * SMOOTHING
    mask = Image.new("L", (side, side))
    for level, polygons in zip((255, 0), SHAPES[symbol], strict=True):
        for polygon in polygons:
            ImageDraw.Draw(mask).polygon((side * (0.5 + 0.46 * polygon)).ravel().tolist(), level)
    return mask.filter(ImageFilter.MaxFilter(2 * SMOOTHING - 1)).reduce(SMOOTHING), mask.reduce(SMOOTHING)


def _draw_face(image: Image.Image, face: Face, left: int, top: int, side: int) -> None:
    if not (face.symbol and face.color):
        write(image, (left + side / 2, top + side / 2), str(face.pair), side // 2, room=side - 4)
        return
    size, inset = round(side * 0.66), round(side * 0.29)
    for color, mask in zip((INK, face.color.code), _outline(face.symbol.name, size), strict=True):
        image.paste(color, (left + inset, top + inset), mask)
    for shift in (0, 0.6):  # Twice, since Pillow's own font has no bold.
        write(image, (left + side * 0.17 + shift, top + side * 0.2), face.color.letter.upper(), round(side * 0.29) + 2)


@lru_cache(maxsize=2048)
def _sprite(card: Card, side: int) -> Image.Image:
    if card.taken_by is not None:
        image = tile(side, side, canvas.seat_tint(card.taken_by)).copy()
        if card.face:
            faded = image.copy()
            _draw_face(faded, card.face, round(side * 0.17), 1, round(side * 0.64))
            image = Image.blend(image, faded, 0.45)
        write(image, (side / 2, side * 0.81), f"p{card.taken_by}", max(12, side // 5))
        return image
    image = (tile(side, side, WHITE, INK, 2) if card.is_up else tile(side, side, BACK)).copy()
    inset = 0 if card.is_up else round(side * 0.13)
    if card.face and not card.is_up:
        image.alpha_composite(tile(side - 2 * inset, side - 2 * inset, "#cbd6e2"), (inset, inset))
    if card.face:
        _draw_face(image, card.face, inset, inset, side - 2 * inset)
    return image


def paint(scene: MemoryScene, notes: Notes) -> Picture:
    game = scene.game
    rows, columns = min(game.n_rows, _BLOCK), min(game.n_cols, _BLOCK)
    blocks_across, blocks_down = -(-game.n_rows // _BLOCK), -(-game.n_cols // _BLOCK)
    fitting = min(_USUAL_ROOM[0] // (columns * blocks_across), _USUAL_ROOM[1] // (rows * blocks_down))
    pitch = max(_SMALLEST_CELL, min(_LARGEST_CELL, fitting))
    side, block_width, block_height = pitch - pitch // 12, _LABELS + columns * pitch, _LABELS + rows * pitch
    image = Image.new("RGB", (blocks_across * block_width + _LABELS, blocks_down * block_height), PAPER)
    targets = {}
    for cell, card in enumerate(scene.cards):
        row, column = divmod(cell, game.n_cols)
        left = row // _BLOCK * block_width + _LABELS + column % _BLOCK * pitch
        top = column // _BLOCK * block_height + _LABELS + row % _BLOCK * pitch
        if row % _BLOCK == 0:
            write(image, (left + side / 2, top - _LABELS / 2), str(column + 1), 15, FAINT)
        if column % _BLOCK == 0:
            write(image, (left - 5, top + side / 2), str(row + 1), 15, FAINT, "rm", _LABELS - 5)
        lay(image, _sprite(card, side), left, top)
        targets[cell] = box = (left, top, left + side, top + side)
        canvas.annotate(image, box, cell, notes)
    return canvas.framed(Picture(image, targets), scene, notes)
