"""Refusing what is too large to solve."""

from decimal import Decimal

from throwdown_env.errors import InputError
from throwdown_env.games.base import Game


class TooLargeError(InputError):
    """No exact answer can be computed."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason = reason

    def __str__(self) -> str:
        return ". ".join(self.args)


def require_within(size: int, limit: int, game: Game, task: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"{game.name} is too large {task}: about {Decimal(size):.1e} positions, and the limit is "
            f"{Decimal(limit):.1e}",
            "`throwdown evaluate` gives an estimate at any size",
        )
