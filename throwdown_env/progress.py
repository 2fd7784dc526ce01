"""How long work tells of its progress."""

from collections.abc import Callable

# Called with what is being done, and the share of it that is done.
Progress = Callable[[str, float], None]


def silent(task: str, share: float) -> None:
    pass
