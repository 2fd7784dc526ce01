"""This module holds the match-up game's settings, and the layout of its state row and of its observations.

The state row is float64. It starts with the columns of `games/reveals`, in which a piece is a member's index, and
`Columns` says what follows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import REWARDS, Layout, setting
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import known_name
from throwdown_env.games.reveals import N_PHASES
from throwdown_env.games.reveals.rows import POINTS_COLUMNS, shared_width
from throwdown_env.games.teams.table import TableGame

UNREVEALED, IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED, PAIRED = range(5)  # a member's status
N_STATUSES = 5


class Columns(NamedTuple):
    """The game's own fields start at these columns of a state row."""

    result: int  # what `player_0` has been paid
    partners: int  # for each member of `player_0`: 1 more than the member that it is paired with, or 0
    wins: int  # n + 1 columns, one for each number of wins, in which the reward `win` is worked out
    table: int  # n × n chances, with the members of `player_0` as rows


class Setup(NamedTuple):
    """The kernels that deal and move take the settings in this form."""

    n_pieces: int
    first_player: int
    pays_margin: int  # 0 or 1
    columns: Columns
    fixed_table: np.ndarray  # flat, and empty if each game draws its own


class Offsets(NamedTuple):
    """The kernel that observes takes the layouts in this form."""

    n_pieces: int
    # These two are columns of a state row.
    partners: int
    table: int
    # The parts of an observation start here.
    chances: int
    own: int
    opponent: int
    pairings: int
    phase: int
    to_move: int


@dataclass(frozen=True, kw_only=True)
class Matchup(TableGame):
    """Two captains pair their teams of n members, 5 by default. Both know each member's chance against every other.

    `first_player` puts up a member, who becomes the active one. The other seat offers two members, one move each, and
    the active member's captain chooses which of them it meets. The other one becomes the active member, so the roles
    swap. When each team has one member left, those two meet without a move. So a game has 3n − 2 moves, and if n > 1
    the last of them makes two pairings.

    Actions:
        `Discrete(n + 2)`: an action below n puts up that own member. The actions n and n + 1 pair the active member
        with the first and with the second offered member.

    Observations:
        float32 from 0 to 1, with the seat's own members as the rows. `chances` (n, n) is the table. `own` and
        `opponent` (n, 5) hold each member's status: unrevealed, active, offered first, offered second or paired.
        `pairings` (n, n) marks the members that have met. `phase` (4,) is the opening, the first offer, the second
        offer or the pairing, and is zeros once the game is over. `to_move` (1,) tells whether the seat is to move.

    Rewards:
        No match is played out, so rewards are expectations. With `reward="margin"`, each pairing pays a seat 2p − 1,
        where p is the chance that the seat's member wins. With `reward="win"`, the end of the game pays a seat its
        chance of winning more matches than the other, minus its chance of winning fewer. With either reward, a seat's
        *points* are the sum of its p so far.
    """

    first_player: int = setting(0, "the seat that puts up the first member")
    reward: str = setting("margin", "margin or win")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(
            first_player=whole_number("first_player", self.first_player, 0, 1),
            reward=known_name(self.reward, REWARDS, "reward"),
        )

    @property
    def n_actions(self) -> int:
        return self.n_pieces + 2

    @cached_property
    def columns(self) -> Columns:
        n = self.n_pieces
        result = shared_width(n)
        partners = result + 1
        wins = partners + n
        table = wins + n + 1
        return Columns(result, partners, wins, table)

    @property
    def points_columns(self) -> slice:
        return POINTS_COLUMNS

    @cached_property
    def setup(self) -> Setup:
        return Setup(
            n_pieces=self.n_pieces,
            first_player=self.first_player,
            pays_margin=int(self.reward == "margin"),
            columns=self.columns,
            fixed_table=self.fixed_table,
        )

    @cached_property
    def layout(self) -> Layout:
        n = self.n_pieces
        return Layout(
            {
                "chances": (n, n),
                "own": (n, N_STATUSES),
                "opponent": (n, N_STATUSES),
                "pairings": (n, n),
                "phase": (N_PHASES,),
                "to_move": (1,),
            }
        )

    @cached_property
    def offsets(self) -> Offsets:
        columns = self.columns
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, partners=columns.partners, table=columns.table)
