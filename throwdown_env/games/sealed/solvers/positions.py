"""This module reads observations into groups that the solvers can take as one batch.

The positions of a group share their phase and the size of their round, so their matrix games have one shape.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from throwdown_env.errors import InputError
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    MEETING,
    N_PHASES,
    PAIRED,
    Sealed,
    round_sizes,
)
from throwdown_env.games.sealed.solvers.rounds import attacker_pairs
from throwdown_env.games.teams.subsets import subset_index
from throwdown_env.games.teams.table import from_other_side

_POSITIONS_AT_ONCE = 4096
_DIGITS_READ = 7


def as_read(chances: np.ndarray) -> np.ndarray:
    """Return chances as a policy reads them from an observation: to seven places, which float32 can hold."""
    return chances.astype(np.float32).astype(float).round(_DIGITS_READ)


class Team(NamedTuple):
    """One team has these k members left in each of N positions. A member's *place* is its index among them."""

    members: np.ndarray  # (N, k), rising
    statuses: np.ndarray  # (N, k)

    @property
    def defender(self) -> np.ndarray:
        """Return the defender's place (N,), once it is known."""
        return (self.statuses == DEFENDER).argmax(1)

    @property
    def attackers(self) -> np.ndarray:
        """Return the attackers' places (N, 2), once both are known."""
        return np.argsort(self.statuses != ATTACKER, axis=1, kind="stable")[:, :2]

    @property
    def pair(self) -> np.ndarray:
        """Return the index (N,) of the attackers in `attacker_pairs`."""
        attackers = self.attackers
        places_without_the_defender = np.where(attackers > self.defender[:, None], attackers - 1, attackers)
        return subset_index(places_without_the_defender)

    def members_at(self, places: np.ndarray) -> np.ndarray:
        """Return the members at these places (N, ...)."""
        flat_places = places.reshape(len(places), -1)
        return np.take_along_axis(self.members, flat_places, 1).reshape(places.shape)


class Positions(NamedTuple):
    """These N positions share their phase and their round's size. They are from the side of a seat that chooses."""

    rows: np.ndarray  # (N,): where they lie among the observations
    phase: int
    chances: np.ndarray  # (N, n, n)
    own: Team
    opponent: Team

    @property
    def size(self) -> int:
        return self.own.members.shape[1]

    def from_other_side(self) -> "Positions":
        """Return the same matrix games from the side of the opponent, who chooses at the same time.

        This is not what the opponent observes. In `SECOND_ATTACKING`, the statuses lack its first attacker and still
        show the mover's. The matrix game depends on neither.
        """
        chances = as_read(from_other_side(self.chances))
        return Positions(self.rows, self.phase, chances, own=self.opponent, opponent=self.own)

    def options(self) -> np.ndarray:
        """Return the actions (N, options, 1 or 2) that make up each row of the matrix game at hand."""
        if self.phase == DEFENDING:
            return self.own.members[..., None]
        if self.phase == MEETING:
            return self.opponent.members_at(self.opponent.attackers)[..., None]
        return self.own.members_at(attacker_pairs(self.size)[self.own.defender])


def _team(statuses: np.ndarray, size: int) -> Team:
    """Return the members that are not paired, given the statuses (N, n) of a whole team."""
    members = np.argsort(statuses == PAIRED, axis=1, kind="stable")[:, :size]
    return Team(members, np.take_along_axis(statuses, members, 1))


def read_positions(game: Sealed, observations: np.ndarray, chances: np.ndarray | None = None) -> Iterator[Positions]:
    """Group the movers' observations, and leave out finished games. `chances` may give their tables exactly."""
    parts = game.layout.split(observations)
    own_statuses = parts["own"].argmax(2)
    opponents_statuses = parts["opponent"].argmax(2)
    sizes = (own_statuses != PAIRED).sum(1)
    groups = sizes * N_PHASES + parts["phase"].argmax(1)
    is_live = parts["phase"].any(1)
    for group in np.unique(groups[is_live]).tolist():
        size, phase = divmod(group, N_PHASES)
        if size not in round_sizes(game.n_pieces):
            raise InputError(f"an observation has {size} own members left, with which no round of {game.name} starts")
        rows_of_group = np.flatnonzero(is_live & (groups == group))
        for start in range(0, len(rows_of_group), _POSITIONS_AT_ONCE):
            rows = rows_of_group[start : start + _POSITIONS_AT_ONCE]
            tables = as_read(parts["chances"][rows]) if chances is None else chances[rows]
            if not np.isfinite(tables).all():
                raise InputError("an observation has chances that are NaN or infinite")
            yield Positions(rows, phase, tables, _team(own_statuses[rows], size), _team(opponents_statuses[rows], size))


def distinct(arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct ones of arrays (N, ...), and the index of each among those."""
    if len(arrays) == 1:
        return arrays, np.zeros(1, int)
    flat = np.ascontiguousarray(arrays).reshape(len(arrays), -1)
    as_bytes = flat.view(np.dtype((np.void, flat[0].nbytes))).ravel()  # These sort far faster than rows do.
    _, firsts, indexes = np.unique(as_bytes, return_index=True, return_inverse=True)
    return arrays[firsts], indexes
