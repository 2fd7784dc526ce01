"""The five pickers of the pairing game, as functions of piece values."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError, known_name

Pieces = Iterable[float | None] | float
Indexes = Iterable[int] | int | None
Picker = Callable[..., int | None]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _present(pieces: Pieces) -> dict[int, float]:
    present = {}
    for index, piece in enumerate(_listed(pieces)):
        try:
            # An int may be too large for `isnan`.
            if isinstance(piece, int) or (piece is not None and not math.isnan(piece)):
                present[index] = piece
        except TypeError:
            raise InputTypeError(f"a piece is a number, not {piece!r}") from None
    return present


def _choice(
    active: Pieces, revealed: Pieces, type: str, exclude: Indexes
) -> tuple[bool, dict[int, float], list[float]]:
    """Whether this is a reveal, the candidates by index, and the numbers that they face."""
    if known_name(type, ("pair", "reveal"), "picker type") == "pair":
        return False, _present(revealed), list(_present(active).values())
    candidates = _present(active)
    for index in [] if exclude is None else _listed(exclude):
        candidates.pop(whole_number("an index in exclude", index, 0), None)
    return True, candidates, list(_present(revealed).values())


def _points(piece: float, against: list[float]) -> float:
    return sum(1 if piece > other else 0.5 if piece == other else 0 for other in against)


def _best(candidates: dict[int, float], key: Callable[[float], Any]) -> int | None:
    return max(candidates, key=lambda index: key(candidates[index]), default=None)


def picker_first(active: Pieces, revealed: Pieces, type: str = "pair", exclude: Indexes = None) -> int | None:
    """Reveal the first piece, and pair with the first offered.

    Args:
        active: To reveal, the own unrevealed pieces. To pair, the active piece. NaN and `None` are skipped.
        revealed: To reveal, the pieces to play against. To pair, the two offered.
        type: "reveal" or "pair".
        exclude: One or more indexes into `active` that must not be revealed.

    Returns:
        An index into `active` to reveal, or into `revealed` to pair. `None` if there is no piece to choose.

    Raises:
        InputError: `type` is unknown, a piece is no number, or `exclude` holds no index.
    """
    _, candidates, _ = _choice(active, revealed, type, exclude)
    return min(candidates, default=None)


def picker_random(
    active: Pieces,
    revealed: Pieces,
    type: str = "pair",
    exclude: Indexes = None,
    rng: np.random.Generator | int | None = None,
) -> int | None:
    """Reveal and pair uniformly at random.

    Args:
        active: To reveal, the own unrevealed pieces. To pair, the active piece. NaN and `None` are skipped.
        revealed: To reveal, the pieces to play against. To pair, the two offered.
        type: "reveal" or "pair".
        exclude: One or more indexes into `active` that must not be revealed.
        rng: A NumPy generator or a seed.

    Returns:
        An index into `active` to reveal, or into `revealed` to pair. `None` if there is no piece to choose.

    Raises:
        InputError: `type` is unknown, a piece is no number, or `exclude` holds no index.
    """
    _, candidates, _ = _choice(active, revealed, type, exclude)
    return int(np.random.default_rng(rng).choice(list(candidates))) if candidates else None


def picker_max(active: Pieces, revealed: Pieces, type: str = "pair", exclude: Indexes = None) -> int | None:
    """Reveal the highest piece, and pair with the lower offered.

    Args:
        active: To reveal, the own unrevealed pieces. To pair, the active piece. NaN and `None` are skipped.
        revealed: To reveal, the pieces to play against. To pair, the two offered.
        type: "reveal" or "pair".
        exclude: One or more indexes into `active` that must not be revealed.

    Returns:
        An index into `active` to reveal, or into `revealed` to pair. `None` if there is no piece to choose.

    Raises:
        InputError: `type` is unknown, a piece is no number, or `exclude` holds no index.
    """
    revealing, candidates, _ = _choice(active, revealed, type, exclude)
    return _best(candidates, lambda piece: piece if revealing else -piece)


def picker_just_max(active: Pieces, revealed: Pieces, type: str = "pair", exclude: Indexes = None) -> int | None:
    """Choose the lowest of the pieces that score best against the other side's.

    In a pairing that choice is among the opponent's pieces, so this picker loses a pairing if it can.

    Args:
        active: To reveal, the own unrevealed pieces. To pair, the active piece. NaN and `None` are skipped.
        revealed: To reveal, the pieces to play against. To pair, the two offered.
        type: "reveal" or "pair".
        exclude: One or more indexes into `active` that must not be revealed.

    Returns:
        An index into `active` to reveal, or into `revealed` to pair. `None` if there is no piece to choose.

    Raises:
        InputError: `type` is unknown, a piece is no number, or `exclude` holds no index.
    """
    _, candidates, against = _choice(active, revealed, type, exclude)
    return _best(candidates, lambda piece: (_points(piece, against), -piece))


def picker_thrifty(active: Pieces, revealed: Pieces, type: str = "pair", exclude: Indexes = None) -> int | None:
    """Reveal as `picker_just_max` does. Pair for the best own result, and if both are equal, with the higher piece.

    Args:
        active: To reveal, the own unrevealed pieces. To pair, the active piece. NaN and `None` are skipped.
        revealed: To reveal, the pieces to play against. To pair, the two offered.
        type: "reveal" or "pair".
        exclude: One or more indexes into `active` that must not be revealed.

    Returns:
        An index into `active` to reveal, or into `revealed` to pair. `None` if there is no piece to choose.

    Raises:
        InputError: `type` is unknown, a piece is no number, or `exclude` holds no index.
    """
    revealing, candidates, against = _choice(active, revealed, type, exclude)
    if revealing:
        return _best(candidates, lambda piece: (_points(piece, against), -piece))
    return _best(candidates, lambda piece: (-_points(piece, against), piece))


PICKERS: dict[str, Picker] = {
    "first": picker_first,
    "random": picker_random,
    "max": picker_max,
    "just_max": picker_just_max,
    "thrifty": picker_thrifty,
}
