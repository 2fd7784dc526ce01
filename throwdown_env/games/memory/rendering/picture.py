"""Memory as a picture. A card that is face down but known shows its face small, on its back."""

from functools import lru_cache

from PIL import Image, ImageDraw, ImageFilter

from throwdown_env.core.rendering import canvas
from throwdown_env.core.rendering.canvas import BACK, FAINT, INK, PAPER, SMOOTHING, WHITE, Picture, lay, tile, write
from throwdown_env.core.rendering.scene import Notes
from throwdown_env.games.memory.rendering.faces import Face
from throwdown_env.games.memory.rendering.scene import Card, MemoryScene
from throwdown_env.games.memory.rendering.shapes import SHAPES

_BLOCK = 32  # A longer side of the board is folded into blocks of this many cells.
_SMALLEST_CELL, _LARGEST_CELL = 50, 88
_USUAL_ROOM = (1000, 600)
_LABELS = 28  # pixels for the numbers of rows and columns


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
