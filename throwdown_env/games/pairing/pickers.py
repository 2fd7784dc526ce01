"""The pairing game's five pickers are plain functions of piece values.

A picker is asked either to reveal one of its own pieces, or to pair the active piece with one of two offered ones.
The arguments' names fit the pairing. In a reveal, `active` is the own hand, and `revealed` is what it is to face:

    picker([3], [2, 5], "pair")                  # Does the own 3 meet the 2 or the 5?
    picker([1, 4, 5], [3], "reveal")             # Which piece is offered against the active 3?
    picker([1, 4, 5], [3], "reveal", exclude=1)  # Which is offered next, after the 4?
    picker([1, 4, 5], [2, 3, 6], "reveal")       # Which opens against the other hand, or the deck if that is hidden?
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError, known_name

Pieces = Iterable[float | None] | float
Indexes = Iterable[int] | int | None
Picker = Callable[..., int | None]


class _Decision(NamedTuple):
    """This holds a picker's arguments in one form for reveals and pairings, without the pieces that are skipped."""

    is_reveal: bool
    candidates: dict[int, float]  # the pieces to choose from, by their index
    faced: list[float]  # the pieces that the chosen one is to face

    def points(self, piece: float) -> float:
        """Return what a piece would score against all the faced ones, with half a point for a tie."""
        total = 0.0
        for other in self.faced:
            if piece > other:
                total += 1
            elif piece == other:
                total += 0.5
        return total

    def best(self, liking: Callable[[float], float | tuple[float, float]]) -> int | None:
        """Return the index of the first candidate that is liked most, or `None` if there is no candidate."""
        return max(self.candidates, key=lambda index: liking(self.candidates[index]), default=None)


def _as_list(value: Pieces | Indexes) -> list[Any]:
    """Return an argument as a list of entries, which are yet to be checked."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def _present(pieces: Pieces) -> dict[int, float]:
    """Return the pieces by their index, without `None` and NaN."""
    present: dict[int, float] = {}
    for index, piece in enumerate(_as_list(pieces)):
        if piece is None:
            continue
        try:
            is_nan = not isinstance(piece, int) and math.isnan(piece)  # An int may be too large for `isnan`.
        except TypeError:
            raise InputTypeError(f"a piece is a number, not {piece!r}") from None
        if not is_nan:
            present[index] = piece
    return present


def _read_decision(active: Pieces, revealed: Pieces, type: str, exclude: Indexes) -> _Decision:
    if known_name(type, ("pair", "reveal"), "picker type") == "pair":
        return _Decision(is_reveal=False, candidates=_present(revealed), faced=list(_present(active).values()))
    candidates = _present(active)
    if exclude is not None:
        for index in _as_list(exclude):
            candidates.pop(whole_number("an index in exclude", index, 0), None)
    return _Decision(is_reveal=True, candidates=candidates, faced=list(_present(revealed).values()))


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
        InputError: `type` is unknown, a piece is no number, or an entry of `exclude` is no index.
    """
    decision = _read_decision(active, revealed, type, exclude)
    return min(decision.candidates, default=None)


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
        InputError: `type` is unknown, a piece is no number, or an entry of `exclude` is no index.
    """
    decision = _read_decision(active, revealed, type, exclude)
    if not decision.candidates:
        return None
    generator = np.random.default_rng(rng)
    return int(generator.choice(list(decision.candidates)))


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
        InputError: `type` is unknown, a piece is no number, or an entry of `exclude` is no index.
    """
    decision = _read_decision(active, revealed, type, exclude)
    if decision.is_reveal:
        return decision.best(lambda piece: piece)
    return decision.best(lambda piece: -piece)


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
        InputError: `type` is unknown, a piece is no number, or an entry of `exclude` is no index.
    """
    decision = _read_decision(active, revealed, type, exclude)
    return decision.best(lambda piece: (decision.points(piece), -piece))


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
        InputError: `type` is unknown, a piece is no number, or an entry of `exclude` is no index.
    """
    decision = _read_decision(active, revealed, type, exclude)
    if decision.is_reveal:
        return decision.best(lambda piece: (decision.points(piece), -piece))
    # The candidates are the opponent's pieces, so the one with the fewest points is best.
    return decision.best(lambda piece: (-decision.points(piece), piece))


PICKERS: dict[str, Picker] = {
    "first": picker_first,
    "random": picker_random,
    "max": picker_max,
    "just_max": picker_just_max,
    "thrifty": picker_thrifty,
}
