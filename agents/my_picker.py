"""This is a picker of your own.

Try it: throwdown evaluate pairing-hidden agents/my_picker.py:middle
"""


def middle(
    active: tuple[float, ...], revealed: tuple[float, ...], type: str = "pair", exclude: int | None = None
) -> int:
    """Reveal the middle one of your pieces, and pair with the lower one that is offered."""
    if type == "pair":
        return revealed.index(min(revealed))
    candidates = [index for index in range(len(active)) if index != exclude]
    candidates.sort(key=lambda index: active[index])
    return candidates[len(candidates) // 2]
