"""A picker of your own. Try it: throwdown evaluate pairing-hidden agents/my_picker.py:middle"""


def middle(
    active: tuple[float, ...], revealed: tuple[float, ...], type: str = "pair", exclude: int | None = None
) -> int:
    """Reveals the middle one of its pieces, and pairs with the lower offered."""
    if type == "pair":
        return revealed.index(min(revealed))
    candidates = sorted((index for index in range(len(active)) if index != exclude), key=lambda index: active[index])
    return candidates[len(candidates) // 2]
