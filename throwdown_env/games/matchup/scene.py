"""This module shows the match-up game as a seat sees it, in text, and tells people what a move did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.reveals import PAIRING, PHASE
from throwdown_env.games.teams.members import Names
from throwdown_env.games.teams.scene import FREE_ROLE, PAIRED_ROLE, Member, TableScene, shown_name

_NEXT_MOVE_BY_PHASE = ("put up the opening member", "offer a first member", "offer a second member", "choose a pairing")
_ROLE_BY_STATUS = (FREE_ROLE, "active", "offer 1", "offer 2", PAIRED_ROLE)


@dataclass(frozen=True, kw_only=True)
class MatchupScene(TableScene):
    """This scene adds the active member and the offer to the two teams and their table."""

    @property
    def active(self) -> Member | None:
        active = self.having(IS_ACTIVE)
        return active[0] if active else None

    @property
    def offer(self) -> list[Member]:
        return self.having(FIRST_OFFERED, SECOND_OFFERED)

    @property
    def is_pairing(self) -> bool:
        """Tell whether the mover is to choose a pairing."""
        return len(self.offer) == 2

    def question(self) -> str:
        if self.active and self.is_pairing:
            return f"Enter the member that your {self.active.label} is to meet ({self.listed_choices})"
        return f"Enter a member of yours ({self.listed_choices})"

    def what_to_click(self) -> str:
        return "Click one of the two members on offer." if self.is_pairing else "Click a member of yours."

    def _members_put_up(self) -> Iterator[tuple[str, Sequence[Member]]]:
        yield "active", self.having(IS_ACTIVE)
        yield "offer", self.offer

    def _why_not(self, member: Member) -> str:
        if self.is_pairing:
            return "is not on offer"
        if member.seat == self.mover:
            return "has already been put up"
        return "is not one of yours"

    def narrate(self, action: int, after: "MatchupScene") -> list[str]:
        chosen = self.chosen_by(action)
        events = []
        if not self.is_pairing:
            verb = "offers" if self.active else "opens with"
            events.append(f"player_{self.mover} {verb} {chosen.title}.")

        def is_forced(pairing: tuple[Member, Member]) -> bool:
            row, column = pairing
            return chosen.label not in (row.label, column.label)

        # The last move makes two pairings, of which the chosen one is told first.
        for row, column in sorted(after.paired_since(self), key=is_forced):
            chance = after.percent_of(row, column)
            events.append(f"{row.title} meets {column.title}, and wins with a chance of {chance}%.")
        return events + after.closing_news()


def _team(game: Matchup, seat: int, statuses: np.ndarray, mover: int | None, phase: int) -> tuple[Member, ...]:
    """Return a seat's members from their one-hot statuses, each with the mover's action that chooses it, if any."""
    members = []
    for number, status in enumerate(statuses.argmax(1).tolist()):
        action = None
        if phase == PAIRING and status in (FIRST_OFFERED, SECOND_OFFERED):
            place = status - FIRST_OFFERED
            action = game.n_pieces + place
        elif phase != PAIRING and seat == mover and status == UNREVEALED:
            action = number
        members.append(Member(seat, number, shown_name(game, seat, number), status, _ROLE_BY_STATUS[status], action))
    return tuple(members)


def scene(game: Matchup, state: np.ndarray, seat: int | None, in_person: bool = False) -> MatchupScene:
    """Return the scene for a seat. A spectator sees it from the side of `player_0`."""
    return _scene(game, game.names, state.tobytes(), 0 if seat is None else seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Matchup, names: Names | None, row: bytes, seat: int) -> MatchupScene:
    """Build a scene. `names` is only part of the cache's key, since games with different names compare as equal."""
    state = np.frombuffer(row, game.state_dtype).copy()
    mover = None if state[OVER] else int(state[MOVER])
    phase = int(state[PHASE])
    parts = game.layout.split(observation_of(game, state, seat))
    paired = np.argwhere(parts["pairings"]).tolist()
    return MatchupScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=mover,
        next_move="" if mover is None else _NEXT_MOVE_BY_PHASE[phase],
        rows=_team(game, seat, parts["own"], mover, phase),
        columns=_team(game, 1 - seat, parts["opponent"], mover, phase),
        chances=tuple(map(tuple, parts["chances"].tolist())),
        pairings=tuple((member, partner) for member, partner in paired),
        returns=tuple(game.scores(state).round(9).tolist()),
    )
