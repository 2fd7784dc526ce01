"""The match-up game's settings, state row and observation layout.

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
from throwdown_env.games.reveals import HANDS, N_PHASES, POINTS
from throwdown_env.games.teams.table import TableGame

UNREVEALED, IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED, PAIRED = range(5)  # a member's status
N_STATUSES = 5


class Columns(NamedTuple):
    result: int  # what `player_0` has been paid
    partners: int  # for each member of `player_0`: 1 more than the member that it is paired with, or 0
    wins: int  # n + 1 columns to work in
    table: int  # n × n chances, with the members of `player_0` as rows


class Setup(NamedTuple):
    n_pieces: int
    first_player: int
    pays_margin: int
    columns: Columns
    fixed_table: np.ndarray  # flat, and empty if each game draws its own


class Offsets(NamedTuple):
    n_pieces: int
    partners: int  # these two in a state row
    table: int
    chances: int
    own: int
    opponent: int
    pairings: int
    phase: int
    to_move: int


@dataclass(frozen=True, kw_only=True)
class Matchup(TableGame):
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
        n, start = self.n_pieces, HANDS + 5 * self.n_pieces
        return Columns(start, start + 1, start + 1 + n, start + 2 + 2 * n)

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + 2)

    @cached_property
    def setup(self) -> Setup:
        return Setup(self.n_pieces, self.first_player, int(self.reward == "margin"), self.columns, self.fixed_table)

    @cached_property
    def layout(self) -> Layout:
        table, team = (self.n_pieces, self.n_pieces), (self.n_pieces, N_STATUSES)
        return Layout(
            {"chances": table, "own": team, "opponent": team, "pairings": table, "phase": (N_PHASES,), "to_move": (1,)}
        )

    @cached_property
    def offsets(self) -> Offsets:
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, **self.columns._asdict())
