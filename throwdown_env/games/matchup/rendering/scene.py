"""What a frame of the match-up game shows. Both seats see all of it, each with its own members as the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.rendering.scene import Scene
from throwdown_env.core.reveal_columns import PAIRING, PHASE
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.members import label
from throwdown_env.games.matchup.state import FIRST_OFFERED, IS_ACTIVE, SECOND_OFFERED, UNREVEALED
from throwdown_env.support.display import printable

_TASKS = ("put up the opening member", "offer a first member", "offer a second member", "choose a pairing")


class Member(NamedTuple):
    seat: int
    number: int  # from 0
    name: str  # empty if it has none
    status: int
    action: int | None  # the mover's action that chooses it

    @property
    def label(self) -> str:
        return label(self.seat, self.number)

    @property
    def title(self) -> str:
        return f"{self.label} {self.name}".strip()


@dataclass(frozen=True, kw_only=True)
class MatchupScene(Scene):
    game: Matchup
    rows: tuple[Member, ...]
    columns: tuple[Member, ...]
    chances: tuple[tuple[float, ...], ...]  # of the rows
    pairings: tuple[tuple[int, int], ...]  # row and column
    returns: tuple[float, ...]  # by seat, so far

    @property
    def scores(self) -> tuple[float, ...]:
        return self.returns

    def having(self, *statuses: int) -> list[Member]:
        return [each for status in statuses for each in (*self.rows, *self.columns) if each.status == status]

    @property
    def active(self) -> Member | None:
        return next(iter(self.having(IS_ACTIVE)), None)

    @property
    def offer(self) -> list[Member]:
        return self.having(FIRST_OFFERED, SECOND_OFFERED)

    @property
    def choices(self) -> list[Member]:
        return sorted(
            (each for each in (*self.rows, *self.columns) if each.action is not None), key=lambda each: each.action or 0
        )


def percent(chance: float) -> str:
    return f"{round(100 * chance, 1):g}"


def scene(game: Matchup, state: np.ndarray, seat: int | None, in_person: bool = False) -> MatchupScene:
    """A spectator sees it from the side of `player_0`."""
    seat, mover, is_pairing = seat or 0, None if state[OVER] else int(state[MOVER]), state[PHASE] == PAIRING
    seen = game.layout.split(game.observation(state, seat))

    def member(owner: int, number: int, status: int) -> Member:
        action = None
        if is_pairing and status in (FIRST_OFFERED, SECOND_OFFERED):
            action = game.n_pieces + status - FIRST_OFFERED
        elif not is_pairing and owner == mover and status == UNREVEALED:
            action = number
        return Member(owner, number, printable(game.names[owner][number]) if game.names else "", status, action)

    rows, columns = (
        tuple(member(owner, number, status) for number, status in enumerate(seen[part].argmax(1).tolist()))
        for owner, part in ((seat, "own"), (1 - seat, "opponent"))
    )
    return MatchupScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=mover,
        task="" if mover is None else _TASKS[int(state[PHASE])],
        rows=rows,
        columns=columns,
        chances=tuple(map(tuple, seen["chances"].tolist())),
        pairings=tuple((row, column) for row, column in np.argwhere(seen["pairings"]).tolist()),
        returns=tuple(game.scores(state).round(9).tolist()),
    )
