"""The match-up game's settings, state row and observation layout.

The state row is float64. It starts with the columns of `games/reveals`, in which a piece is a member's index, and
`Columns` says what follows.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import REWARDS, Arrangement, Game, Layout, setting
from throwdown_env.core.settings import finite_number, is_unset, items, whole_number
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.matchup.members import Names
from throwdown_env.games.reveals import HANDS, N_PHASES, POINTS

UNREVEALED, IS_ACTIVE, FIRST_OFFERED, SECOND_OFFERED, PAIRED = range(5)  # a member's status
N_STATUSES = 5
USUAL_MEMBERS = 5
MAX_MEMBERS = 16
_TABLE_AS_TEXT = re.compile(r"[\d\s.,/%+\-eE\[\]]*")  # Any other text is a path.
Matrix = tuple[tuple[float, ...], ...]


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


def _chance(value: Any) -> float:
    is_percent = isinstance(value, str) and value.endswith("%")
    chance = finite_number("matrix", value[:-1]) / 100 if is_percent else float(finite_number("matrix", value))
    if not 0 <= chance <= 1:
        raise InputError(f"the matrix holds chances from 0 to 1, or percentages with their sign, not {value}")
    return chance


def read_matrix(value: Any) -> tuple[Matrix, Names | None]:
    """From rows of numbers, from text such as `0.6 0.4/0.5 0.7`, or from a captain's file."""
    if isinstance(value, os.PathLike) or (isinstance(value, str) and not _TABLE_AS_TEXT.fullmatch(value)):
        from throwdown_env.games.matchup.advice.ratings import read_ratings

        ratings = read_ratings(value)
        value, names = (
            ratings.chances(advice="matrix takes only those; `throwdown advise` takes a --scale"),
            ratings.names,
        )
    else:
        names = None
    rows = [
        items("a row of the matrix", row)
        for row in (value.split("/") if isinstance(value, str) else items("matrix", value))
    ]
    whole_number("the number of rows in the matrix", len(rows), 1, MAX_MEMBERS)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise InputError(
                f"the matrix must be square, as in matrix=0.6 0.4/0.5 0.7, but it has {len(rows)} rows, and row "
                f"{number} has {len(row)} entries"
            )
    return tuple(tuple(map(_chance, row)) for row in rows), names


@dataclass(frozen=True, kw_only=True)
class Matchup(Game):
    essential_settings = ("n_pieces",)
    state_dtype, observation_dtype = np.float64, np.float32
    usual_opponents = ("first", "random", "greedy")

    n_pieces: int = setting(None, f"members in a team, 1 to {MAX_MEMBERS}")
    matrix: Matrix | None = setting(None, "player_0's chances, as in matrix=0.6 0.4/0.5 0.7, or a file; none: drawn")
    first_player: int = setting(0, "the seat that puts up the first member")
    reward: str = setting("margin", "margin or win")
    names: Names | None = field(default=None, compare=False, repr=False)  # from the matrix's file, only to be shown

    @classmethod
    def inherited(cls, preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """A matrix brings its own size."""
        return dict(preset) if is_unset(given.get("matrix")) else {}

    def __post_init__(self) -> None:
        matrix, names = (None, None) if is_unset(self.matrix) else read_matrix(self.matrix)
        usual = len(matrix) if matrix else USUAL_MEMBERS
        n_pieces = whole_number("n_pieces", usual if is_unset(self.n_pieces) else self.n_pieces, 1, MAX_MEMBERS)
        if matrix and n_pieces != usual:
            raise InputError(f"n_pieces={n_pieces} contradicts the matrix, which has {usual} rows")
        self._settle(
            n_pieces=n_pieces,
            matrix=matrix,
            names=names or self.names,
            first_player=whole_number("first_player", self.first_player, 0, 1),
            reward=known_name(self.reward, REWARDS, "reward"),
        )

    @property
    def n_seats(self) -> int:
        return 2

    @property
    def n_actions(self) -> int:
        return self.n_pieces + 2

    @cached_property
    def columns(self) -> Columns:
        n, start = self.n_pieces, HANDS + 5 * self.n_pieces
        return Columns(start, start + 1, start + 1 + n, start + 2 + 2 * n)

    @property
    def state_width(self) -> int:
        return self.columns.table + self.n_pieces**2

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + 2)

    @cached_property
    def setup(self) -> Setup:
        table = np.array(self.matrix or (), float).ravel()
        return Setup(self.n_pieces, self.first_player, int(self.reward == "margin"), self.columns, table)

    @cached_property
    def layout(self) -> Layout:
        table, team = (self.n_pieces, self.n_pieces), (self.n_pieces, N_STATUSES)
        return Layout(
            {"chances": table, "own": team, "opponent": team, "pairings": table, "phase": (N_PHASES,), "to_move": (1,)}
        )

    @cached_property
    def offsets(self) -> Offsets:
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, **self.columns._asdict())

    def tables(self, states: np.ndarray) -> np.ndarray:
        """(..., n, n), with the members of `player_0` as the rows."""
        return states[..., self.columns.table :].reshape(*states.shape[:-1], self.n_pieces, self.n_pieces)

    def scores(self, states: np.ndarray) -> np.ndarray:
        return states[..., self.columns.result, None] * [1, -1]

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        return {"matrix": self.tables(state).tolist()}

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        if options.get("matrix") is None:
            return {}
        matrix, _ = read_matrix(options["matrix"])
        if len(matrix) != self.n_pieces:
            raise InputError(f"the matrix has {len(matrix)} rows, but this game has {self.n_pieces} members in a team")
        return {self.columns.table: np.ravel(matrix)}
