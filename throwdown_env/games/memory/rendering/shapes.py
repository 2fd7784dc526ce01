"""The outline of each symbol, within a square from -1 to 1. The y axis points down."""

import numpy as np

Polygon = np.ndarray  # (points, 2)
_TURN = np.linspace(0, 2 * np.pi, 72, endpoint=False)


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


_STEM = np.array([(0, 0), (0.34, 0.98), (-0.34, 0.98)])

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
