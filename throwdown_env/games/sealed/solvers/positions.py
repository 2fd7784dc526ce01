"""Observations as the solvers take them: in groups that share their phase and the size of their round."""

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
from throwdown_env.games.sealed.solvers.rounds import attacker_pairs, subset_index
from throwdown_env.games.teams.table import from_other_side

_POSITIONS_AT_ONCE = 4096
_DIGITS_READ = 7


def as_read(chances: np.ndarray) -> np.ndarray:
    """Return chances as a policy reads them from an observation: to seven places, which float32 can hold."""
    return chances.astype(np.float32).astype(float).round(_DIGITS_READ)


class Team(NamedTuple):
    """The k members (N, k) that one team has left in N positions, and their statuses (N, k)."""

    members: np.ndarray
    statuses: np.ndarray

    @property
    def defender(self) -> np.ndarray:
        """(N,): its place."""
        return (self.statuses == DEFENDER).argmax(1)

    @property
    def attackers(self) -> np.ndarray:
        """(N, 2): their places, once both are known."""
        return np.argsort(self.statuses != ATTACKER, axis=1, kind="stable")[:, :2]

    @property
    def pair(self) -> np.ndarray:
        """(N,): the index of the attackers in `attacker_pairs`."""
        attackers = self.attackers
        return subset_index(attackers - (attackers > self.defender[:, None]))

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the members at these places (N, ...)."""
        flat_places = places.reshape(len(places), -1)
        return np.take_along_axis(self.members, flat_places, 1).reshape(places.shape)


class Positions(NamedTuple):
    """N positions in the same phase of rounds of the same size, from the side of a seat that is to choose."""

    rows: np.ndarray  # (N,): where they lie among the observations
    phase: int
    chances: np.ndarray  # (N, n, n)
    own: Team
    others: Team

    @property
    def size(self) -> int:
        return self.own.members.shape[1]

    def from_other_side(self) -> "Positions":
        """Return them as the opponent reads them, who chooses at the same time, but without its first attacker."""
        return Positions(self.rows, self.phase, as_read(from_other_side(self.chances)), self.others, self.own)

    def options(self) -> np.ndarray:
        """Return the actions (N, options, 1 or 2) that make up each row of the matrix game at hand."""
        if self.phase == DEFENDING:
            return self.own.members[..., None]
        if self.phase == MEETING:
            return self.others.at(self.others.attackers)[..., None]
        return self.own.at(attacker_pairs(self.size)[self.own.defender])


def _team(statuses: np.ndarray, size: int) -> Team:
    members = np.argsort(statuses == PAIRED, axis=1, kind="stable")[:, :size]
    return Team(members, np.take_along_axis(statuses, members, 1))


def read_positions(game: Sealed, observations: np.ndarray, chances: np.ndarray | None = None) -> Iterator[Positions]:
    """Group the movers' observations, and leave out finished games. `chances` may give their tables exactly."""
    seen = game.layout.split(observations)
    own = seen["own"].argmax(2)
    others = seen["opponent"].argmax(2)
    sizes = (own != PAIRED).sum(1)
    kinds = sizes * N_PHASES + seen["phase"].argmax(1)
    is_live = seen["phase"].any(1)
    for kind in np.unique(kinds[is_live]).tolist():
        size, phase = divmod(kind, N_PHASES)
        if size not in round_sizes(game.n_pieces):
            raise InputError(f"an observation has {size} own members left, with which no round of {game.name} starts")
        group = np.flatnonzero(is_live & (kinds == kind))
        for start in range(0, len(group), _POSITIONS_AT_ONCE):
            rows = group[start : start + _POSITIONS_AT_ONCE]
            tables = as_read(seen["chances"][rows]) if chances is None else chances[rows]
            if not np.isfinite(tables).all():
                raise InputError("an observation has chances that are NaN or infinite")
            yield Positions(rows, phase, tables, _team(own[rows], size), _team(others[rows], size))


def distinct(arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct ones of arrays (N, ...), and the index of each among those."""
    flat = np.ascontiguousarray(arrays).reshape(len(arrays), -1)
    as_bytes = flat.view(np.dtype((np.void, flat[0].nbytes))).ravel()  # These sort far faster than rows do.
    _, firsts, indexes = np.unique(as_bytes, return_index=True, return_inverse=True)
    return arrays[firsts], indexes
