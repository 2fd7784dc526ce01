"""This module shows the sealed game as a seat sees it, and its moves as people read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    FREE,
    MEETING,
    NOBODY,
    PHASE,
    SECOND_ATTACKING,
    Sealed,
)
from throwdown_env.games.teams.members import Names
from throwdown_env.games.teams.scene import FREE_ROLE, PAIRED_ROLE, Member, TableScene, shown_name
from throwdown_env.support.display import listed

_SEALED = ("a defender", "a first attacker", "a second attacker", "whom its defender meets")  # by phase
_ROLES = (FREE_ROLE, "defender", "attacker", PAIRED_ROLE)  # by status


@dataclass(frozen=True, kw_only=True)
class SealedScene(TableScene):
    """This scene holds the table and both teams, with the statuses that its viewer may know."""

    phase: int
    is_watched: bool  # by a spectator, who sees the secrets of both seats

    def team(self, seat: int, status: int) -> list[Member]:
        """Return those of a seat's members that have this status."""
        return [member for member in self.having(status) if member.seat == seat]

    def public(self) -> "SealedScene":
        """Hide the sealed choices: a defender is shown after its phase, and attackers only in the last."""
        secret = DEFENDER if self.phase == DEFENDING else ATTACKER

        def as_shown(member: Member) -> Member:
            if member.status == secret and self.phase != MEETING:
                return member._replace(status=FREE, role=FREE_ROLE, action=None)
            return member._replace(action=None)

        rows = tuple(map(as_shown, self.rows))
        columns = tuple(map(as_shown, self.columns))
        return replace(self, rows=rows, columns=columns)

    def question(self) -> str:
        assert self.mover is not None
        if self.phase == MEETING:
            (defender,) = self.team(self.mover, DEFENDER)
            return f"Enter the attacker that your {defender.label} is to meet ({self.listed_choices})"
        return f"Enter {_SEALED[self.phase]} of yours ({self.listed_choices})"

    def what_to_click(self) -> str:
        return "Click one of their two attackers." if self.phase == MEETING else "Click a free member of yours."

    def _members_put_up(self) -> Iterator[tuple[str, Sequence[Member]]]:
        yield "defenders", self.having(DEFENDER)
        yield "attackers", self.having(ATTACKER)

    def _why_not(self, member: Member) -> str:
        if self.phase == MEETING:
            return "is not one of their attackers"
        if member.seat != self.mover:
            return "is not one of yours"
        return "is already paired" if member.is_paired else f"is already your {member.role}"

    def shown_by(self, after: "SealedScene") -> list[str]:
        """Return the line that tells which defenders or attackers the move to the next scene has shown, if any."""
        if self.mover == 0 or self.phase not in (DEFENDING, SECOND_ATTACKING):
            return []
        status = DEFENDER if self.phase == DEFENDING else ATTACKER
        of_first = listed([member.title for member in after.team(0, status)])
        of_second = listed([member.title for member in after.team(1, status)])
        return [f"The {_ROLES[status]}s are shown: {of_first} for player_0, and {of_second} for player_1."]

    def narrate(self, action: int, after: "SealedScene") -> list[str]:
        """Say what a move did. Two people may share the screen, so a seat is not told even its own sealed choice."""
        if self.mover == 1 and self.phase == MEETING:
            pairings = [
                f"{row.title} meets {column.title} ({after.percent_of(row, column)}%)"
                for row, column in after.paired_since(self)
            ]
            return [f"{listed(pairings)}.", *after.closing_news()]
        shown = self.shown_by(after)
        if shown:
            return shown
        secret = f": {self.chosen_by(action).title}" if self.is_watched else ""
        return [f"player_{self.mover} seals {_SEALED[self.phase]}{secret}."]


def scene(game: Sealed, state: np.ndarray, seat: int | None) -> SealedScene:
    """Read a seat's scene from its observation. A spectator's is from the side of `player_0`, with both seats'."""
    return _scene(game, game.names, state.tobytes(), seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Sealed, names: Names | None, row: bytes, viewer: int | None) -> SealedScene:
    """Build a scene from a state row's bytes. `names` only keys the cache, since equal games may differ in them."""
    state = np.frombuffer(row, game.state_dtype).copy()
    seat = 0 if viewer is None else viewer
    mover = None if state[OVER] else int(state[MOVER])
    phase = int(state[PHASE])
    seen = game.layout.split(observation_of(game, state, seat))
    opponent = seen["opponent"]
    if viewer is None:
        opponent = game.layout.part(observation_of(game, state, 1), "own")

    def team(owner: int, statuses: np.ndarray) -> Iterator[Member]:
        for number, status in enumerate(statuses.argmax(1).tolist()):
            if phase == MEETING:
                can_be_chosen = owner != mover and status == ATTACKER
            else:
                can_be_chosen = owner == mover and status == FREE
            action = number if can_be_chosen else None
            yield Member(owner, number, shown_name(game, owner, number), status, _ROLES[status], action)

    partners = game.partners(state)[seat].astype(int).tolist()
    return SealedScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=mover,
        next_move="" if mover is None else f"seal {_SEALED[phase]}",
        rows=tuple(team(seat, seen["own"])),
        columns=tuple(team(1 - seat, opponent)),
        chances=tuple(map(tuple, seen["chances"].tolist())),
        pairings=tuple((member, partner) for member, partner in enumerate(partners) if partner != NOBODY),
        returns=tuple(game.scores(state).round(9).tolist()),
        phase=phase,
        is_watched=viewer is None,
    )
