"""This module defines the sealed game's settings, state row and observation layout. It needs no Numba."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np

from throwdown_env.core.game import Game, Layout, setting
from throwdown_env.errors import InputError
from throwdown_env.games.teams.table import MAX_MEMBERS, TableGame

FEWEST_MEMBERS = 3
MOST_IN_A_LAST_ROUND = 4  # members a side

DEFENDING, FIRST_ATTACKING, SECOND_ATTACKING, MEETING = range(4)  # A round's phases: in each, both seats choose.
N_PHASES = 4
FREE, DEFENDER, ATTACKER, PAIRED = range(4)  # a member's status
N_STATUSES = 4
NOBODY = -1  # in place of a member

# These are the columns of the state row, which is float64. 0 and 1 are MOVER and OVER, and the table comes last.
PHASE = 2
N_LEFT = 3  # members a side at the start of this round
POINTS = 4  # one column for each seat
RESULT = 6  # what `player_0` has been paid
CHOICES = 7  # this round's, by phase and seat. Attackers that have been shown are in rising order.
PARTNERS = CHOICES + 2 * N_PHASES  # by seat and member: whom it is paired with


class Columns(NamedTuple):
    """These tell the kernels in `teams/` where the result and the table lie in a state row."""

    result: int
    table: int


class Setup(NamedTuple):
    """The kernels that deal and move take the settings in this form."""

    n_pieces: int
    columns: Columns
    fixed_table: np.ndarray  # empty if each deal draws a table


class Offsets(NamedTuple):
    """These tell a kernel where the table lies in a state row, and where each part of an observation starts."""

    n_pieces: int
    table: int  # in a state row
    chances: int
    own: int
    opponent: int
    phase: int


def round_sizes(n_members: int) -> range:
    """Return the members a side with which each round starts, from the first round to the last."""
    return range(n_members, FEWEST_MEMBERS - 1, -2)


@final
@dataclass(frozen=True, kw_only=True)
class Sealed(TableGame):
    """Two captains pair their teams of n members in rounds of four secret choices.

    A round's choices are a defender, a first attacker, a second one, and which of the opponent's two attackers the
    own defender meets. In each, `player_0` moves and then `player_1`, who is not shown that move.

    Actions:
        `Discrete(n)`: an own member, or in the fourth choice one of the opponent's.

    Observations:
        float32 from 0 to 1. `chances` (n, n) is the table with the seat's members as rows. `own` and `opponent`
        (n, 4) hold each member's status as far as the seat knows it: free, defender, attacker or paired. `phase` (4,)
        tells the choice, and is zeros once the game is over.

    Rewards:
        Each pairing pays a seat 2p − 1 at the end of its round, where p is the chance that its member wins.
    """

    fewest_members = FEWEST_MEMBERS
    secrets = "sealed choices"

    n_pieces: int = setting(None, f"members in a team, {FEWEST_MEMBERS} to {MAX_MEMBERS}")
    reward: str = setting("margin", "only margin")

    def __post_init__(self) -> None:
        super().__post_init__()
        if str(self.reward).strip().lower() != "margin":
            raise InputError(f"the sealed game has only the reward margin, not {self.reward!r}")
        self._settle(reward="margin")

    @property
    def n_actions(self) -> int:
        return self.n_pieces

    @property
    def has_private_information(self) -> bool:
        return True

    @cached_property
    def columns(self) -> Columns:
        return Columns(RESULT, table=PARTNERS + 2 * self.n_pieces)

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + 2)

    @cached_property
    def setup(self) -> Setup:
        return Setup(self.n_pieces, self.columns, self.fixed_table)

    @cached_property
    def layout(self) -> Layout:
        n = self.n_pieces
        return Layout({"chances": (n, n), "own": (n, N_STATUSES), "opponent": (n, N_STATUSES), "phase": (N_PHASES,)})

    @cached_property
    def offsets(self) -> Offsets:
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, table=self.columns.table)

    def choices(self, states: np.ndarray) -> np.ndarray:
        """Return a view (..., phases, seats) of this round's choices, with `NOBODY` for those still to come."""
        return states[..., CHOICES:PARTNERS].reshape(*states.shape[:-1], N_PHASES, 2)

    def partners(self, states: np.ndarray) -> np.ndarray:
        """Return a view (..., seats, n) of whom each member is paired with, or `NOBODY`."""
        return states[..., PARTNERS : self.columns.table].reshape(*states.shape[:-1], 2, self.n_pieces)

    def is_to_move(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.layout.part(observations, "phase").any(1) & masks.any(1)

    @property
    def global_state_size(self) -> int:
        return super().global_state_size + self.n_pieces

    def global_state(
        self, state: np.ndarray, observe: Callable[[Game, np.ndarray, int], np.ndarray]
    ) -> list[np.ndarray]:
        """Return both observations, and then the one choice that neither shows: whom `player_0` has sealed to meet."""
        sealed_meeting = np.arange(self.n_pieces) == self.choices(state)[MEETING, 0]
        return [*super().global_state(state, observe), sealed_meeting]
