"""A frame is put together from sprites. Pillow draws each of them once, and a kernel pastes them.

Importing this needs Pillow.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from throwdown_env.core.kernels.compiling import after, row, small_kernel

N_CHANNELS = 3
SMOOTHING = 3  # Shapes are drawn this many times larger and then reduced, as Pillow smooths no edges.
_LEAST_FONT_SIZE = 9
_LONGEST_CUT_TEXT = 200  # characters
_ROOM_AROUND_TEXT = 2  # pixels


class Sprite(NamedTuple):
    """A sprite is a small picture that may be transparent. Both arrays are uint8 (rows, columns × 3)."""

    colors: np.ndarray
    opacities: np.ndarray
    # It lies this far from the place at which it is pasted.
    left: int = 0
    top: int = 0


def sprite_of(image: Image.Image, left: int = 0, top: int = 0) -> Sprite:
    """Make a sprite of an RGBA image."""
    pixels = np.asarray(image)
    colors = pixels[..., :N_CHANNELS].reshape(image.height, -1).copy()
    opacities = pixels[..., N_CHANNELS].repeat(N_CHANNELS, axis=1)
    return Sprite(colors, opacities, left, top)


@small_kernel
def blend(pixels: np.ndarray, colors: np.ndarray, opacities: np.ndarray, left: int, top: int) -> None:
    """Paste a sprite's arrays onto pixels (rows, columns × 3). What lies outside them is cut off."""
    offset = left * N_CHANNELS
    start = max(0, -offset)
    n_entries = min(colors.shape[1], pixels.shape[1] - offset) - start
    for line in range(max(0, -top), min(len(colors), len(pixels) - top)):
        below = after(row(pixels, top + line), offset + start)
        above = after(row(colors, line), start)
        opacity = after(row(opacities, line), start)
        for entry in range(n_entries):
            mixed = np.uint16(below[entry] * (255 - opacity[entry]) + above[entry] * opacity[entry] + 128)
            below[entry] = np.uint16(mixed + (mixed >> 8)) >> 8  # This divides by 255, and rounds.


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _fitted(text: str, size: int, room: float) -> tuple[str, int]:
    """Return a line and its size, made smaller and at last cut, so that it fits into `room` pixels."""
    while size > _LEAST_FONT_SIZE and font(size).getlength(text) > room:
        size -= 1
    while len(text) > 3 and font(size).getlength(text) > room:
        n_kept = min(len(text) - 3, _LONGEST_CUT_TEXT)  # With the dots, that is one character less.
        text = text[:n_kept] + ".."
    return text, size


def write_on(
    image: Image.Image, place: tuple[float, float], text: str, size: int, color: str, room: float = math.inf
) -> None:
    """Write a line that is centred on a place, into an image that is to become a sprite."""
    text, size = _fitted(text, size, room)
    ImageDraw.Draw(image).text(place, text, color, font(size), "mm")


@lru_cache(maxsize=1024)
def lettering(text: str, size: int, color: str, anchor: str, room: float, x: float, y: float) -> Sprite:
    """Return a line of text that fits into `room` pixels. It is anchored at `x` and `y`, which lie within a pixel."""
    text, size = _fitted(text, size, room)
    bounds = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, font(size), anchor)
    # The mask holds the anchor too, since Pillow rounds a negative place in another way.
    left, top = (min(0, math.floor(edge)) - _ROOM_AROUND_TEXT for edge in bounds[:2])
    right, bottom = (max(0, math.ceil(edge)) + _ROOM_AROUND_TEXT for edge in bounds[2:])
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((x - left, y - top), text, 255, font(size), anchor)
    image = Image.new("RGBA", mask.size, color)
    image.putalpha(mask)
    return sprite_of(image, left, top)


@lru_cache(maxsize=16)
def tile_image(width: int, height: int, fill: str | None, edge: str | None = None, thickness: int = 1) -> Image.Image:
    """Return a rounded rectangle. It is shared, so copy it before drawing on it."""
    image = Image.new("RGBA", (width * SMOOTHING, height * SMOOTHING))
    box = (0, 0, image.width - 1, image.height - 1)
    radius = min(width, height, 70) * SMOOTHING // 7
    ImageDraw.Draw(image).rounded_rectangle(box, radius, fill, edge, thickness * SMOOTHING)
    return image.reduce(SMOOTHING)


@lru_cache(maxsize=256)
def tile(width: int, height: int, fill: str | None, edge: str | None = None, thickness: int = 1) -> Sprite:
    """Return a rounded rectangle as a sprite."""
    return sprite_of(tile_image(width, height, fill, edge, thickness))
