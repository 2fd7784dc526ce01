"""Named parts of a flat observation."""

from math import prod
from typing import Any

ABSENT = -1


class Layout:
    """Where each part lies. Parts follow each other in the order given."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.starts: dict[str, int] = {}
        self.size = 0
        for name, shape in shapes.items():
            self.starts[name] = self.size
            self.size += prod(shape)

    def span(self, name: str) -> slice:
        return slice(self.starts[name], self.starts[name] + prod(self.shapes[name]))

    def part(self, observations: Any, name: str) -> Any:
        """One part of one or many observations, in its own shape."""
        return observations[..., self.span(name)].reshape(*observations.shape[:-1], *self.shapes[name])

    def split(self, observations: Any) -> dict[str, Any]:
        return {name: self.part(observations, name) for name in self.shapes}

    def offsets(self, kind: Any, **sizes: int) -> Any:
        """The starts as a named tuple for kernels; `ABSENT` for a part that this view lacks."""
        known = self.starts | sizes
        return kind(*(known.get(name, ABSENT) for name in kind._fields))
