"""What the games' texts for language models share."""

from collections.abc import Iterable

ORDER_OF_PLAY = (
    "{opener} puts up one {piece}, which becomes the active {piece}. Then, again and again: the other player offers "
    "two {piece}s, one move each; the owner of the active {piece} chooses which of the two it is paired with; and the "
    "one that was not chosen becomes the active {piece}, so the roles swap. The last two {piece}s are paired "
    "without a choice."
)


def who(player: int, seat: int, verb: str = "") -> str:
    """As in "You offer" or "player_1 offers"."""
    first, space, rest = verb.partition(" ")
    return (f"You {verb}" if player == seat else f"player_{player} {first}{'s' * bool(verb)}{space}{rest}").strip()


def spaced(items: Iterable[object]) -> str:
    return " ".join(map(str, items)) or "none"
