"""These sentences tell a language model the order of play, in each game's own word for a piece."""

from collections.abc import Sized
from typing import Protocol

ORDER_OF_PLAY = (
    "{opener} puts up one {piece}, which becomes the active {piece}. Then, again and again: the other player offers "
    "two {piece}s, one move each; the owner of the active {piece} chooses which of the two it is paired with; and the "
    "one that was not chosen becomes the active {piece}, so the roles swap. The last two {piece}s are paired "
    "without a choice."
)


class _Labelled(Protocol):
    @property
    def label(self) -> str: ...


class _Shown(Protocol):
    """Both games' scenes have these parts."""

    @property
    def active(self) -> _Labelled | None: ...

    @property
    def offer(self) -> Sized: ...

    @property
    def is_pairing(self) -> bool: ...


def request_to_mover(shown: _Shown, piece: str) -> str:
    """Say what the mover is to do."""
    if shown.active is None:
        return f"Put up your opening {piece}."
    if shown.is_pairing:
        return f"Choose which offered {piece} your active {shown.active.label} is paired with."
    place = "second" if shown.offer else "first"
    return f"Offer a {place} {piece} against the active {shown.active.label}."
