"""The match-up game as a seat sees it: its frame in text, and its moves as people type and read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.reveals import PAIRING, PHASE
from throwdown_env.games.teams.scene import FREE_ROLE, PAIRED_ROLE, Member, TableScene, shown_name

_TASKS = ("put up the opening member", "offer a first member", "offer a second member", "choose a pairing")
_ROLES = (FREE_ROLE, "active", "offer 1", "offer 2", PAIRED_ROLE)  # by status


@dataclass(frozen=True, kw_only=True)
class MatchupScene(TableScene):
    @property
    def active(self) -> Member | None:
        return next(iter(self.having(IS_ACTIVE)), None)

    @property
    def offer(self) -> list[Member]:
        return self.having(FIRST_OFFERED, SECOND_OFFERED)

    def _is_pairing(self) -> bool:
        return len(self.offer) == 2

    def question(self) -> str:
        if self.active and self._is_pairing():
            return f"Enter the member that your {self.active.label} is to meet ({self.listed_choices})"
        return f"Enter a member of yours ({self.listed_choices})"

    def what_to_click(self) -> str:
        return "Click one of the two members on offer." if self._is_pairing() else "Click a member of yours."

    def _members_put_up(self) -> Iterator[tuple[str, Sequence[Member]]]:
        yield "active", self.having(IS_ACTIVE)
        yield "offer", self.offer

    def _why_not(self, member: Member) -> str:
        if self._is_pairing():
            return "is not on offer"
        if member.seat == self.mover:
            return "has already been put up"
        return "is not one of yours"

    def narrate(self, action: int, after: "MatchupScene") -> list[str]:
        chosen = self.chosen_by(action)
        events = []
        if not self._is_pairing():
            events.append(f"player_{self.mover} {'offers' if self.active else 'opens with'} {chosen.title}.")
        new = after.paired_since(self)
        for row, column in sorted(new, key=lambda pair: chosen.label not in (pair[0].label, pair[1].label)):
            chance = after.percent_of(row, column)
            events.append(f"{row.title} meets {column.title}, and wins with a chance of {chance}%.")
        return events + after.closing_news()


def scene(game: Matchup, state: np.ndarray, seat: int | None, in_person: bool = False) -> MatchupScene:
    """A spectator sees it from the side of `player_0`."""
    return _scene(game, game.names, state.tobytes(), seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Matchup, names: Any, row: bytes, seat: int | None) -> MatchupScene:
    state = np.frombuffer(row, game.state_dtype).copy()
    seat, mover, is_pairing = seat or 0, None if state[OVER] else int(state[MOVER]), state[PHASE] == PAIRING
    seen = game.layout.split(observation_of(game, state, seat))

    def member(owner: int, number: int, status: int) -> Member:
        action = None
        if is_pairing and status in (FIRST_OFFERED, SECOND_OFFERED):
            action = game.n_pieces + status - FIRST_OFFERED
        elif not is_pairing and owner == mover and status == UNREVEALED:
            action = number
        return Member(owner, number, shown_name(game, owner, number), status, _ROLES[status], action)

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
