"""This module reads and checks the table as a setting, and says where a state row keeps it."""

import os
import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from throwdown_env.core.game import Arrangement, Game, setting
from throwdown_env.core.settings import finite_number, is_unset, listed_items, whole_number
from throwdown_env.errors import InputError
from throwdown_env.games.teams.members import Names

USUAL_MEMBERS = 5
MAX_MEMBERS = 16
FEWER_MEMBERS = "Take smaller teams, such as only the members that are still unpaired"  # advice in a refusal
_TABLE_AS_TEXT = re.compile(r"[\d\s.,/%+\-eE\[\]]*")  # Any other text is a path.
_DIGITS_OF_FLOAT32 = 6  # A chance with this many, or fewer, comes back exactly from float32.
Matrix = tuple[tuple[float, ...], ...]


class TableColumns(Protocol):
    """The state row of every game on a table has these columns."""

    @property
    def result(self) -> int:
        """Return the column of what `player_0` has been paid."""

    @property
    def table(self) -> int:
        """Return the first of the row's last n × n columns: the chances, with the members of `player_0` as rows."""


def _read_chance(value: object) -> float:
    if isinstance(value, str) and value.endswith("%"):
        chance = finite_number("matrix", value[:-1]) / 100
    else:
        chance = float(finite_number("matrix", value))
    if not 0 <= chance <= 1:
        raise InputError(f"the matrix holds chances from 0 to 1, or percentages with their sign, not {value}")
    return chance


def read_matrix(value: object, fewest_members: int) -> tuple[Matrix, Names | None]:
    """Read a table from rows of numbers, from text such as `0.6 0.4/0.5 0.7`, or from a captain's file.

    Return it with the members' names, which only a file has.
    """
    names = None
    if isinstance(value, os.PathLike) or (isinstance(value, str) and not _TABLE_AS_TEXT.fullmatch(value)):
        from throwdown_env.games.teams.files.ratings import read_ratings

        try:
            ratings = read_ratings(value)
        except InputError as error:
            if "--range" not in str(error) or "throwdown advise" in str(error):
                raise
            advice = "Only `throwdown advise` takes --range. For matrix, save those cells as a file of their own"
            raise InputError(f"{error}. {advice}") from None
        value = ratings.chances(advice="matrix takes only those; `throwdown advise` takes a --scale")
        names = ratings.names
    given_rows = value.split("/") if isinstance(value, str) else listed_items("matrix", value)
    rows = [listed_items("a row of the matrix", row) for row in given_rows]
    whole_number("the number of rows in the matrix", len(rows), fewest_members, MAX_MEMBERS)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise InputError(
                f"the matrix must be square, as in matrix=0.6 0.4/0.5 0.7, but it has {len(rows)} rows, and row "
                f"{number} has {len(row)} entries"
            )
    matrix = tuple(tuple(map(_read_chance, row)) for row in rows)
    return matrix, names


def from_other_side(chances: np.ndarray) -> np.ndarray:
    """Return tables (..., n, n) as the other team sees them."""
    return 1 - chances.swapaxes(-1, -2)


def restored_chances(observed: np.ndarray) -> np.ndarray:
    """Return observed chances as float64, and undo the error of float32 in short ones: 0.699999988 becomes 0.7."""
    rounded = observed.astype(float).round(_DIGITS_OF_FLOAT32)
    has_few_digits = rounded.astype(np.float32) == observed
    return np.where(has_few_digits, rounded, observed)


@dataclass(frozen=True, kw_only=True)
class TableGame(Game):
    """Two captains pair their teams, on a table that is fixed or else drawn for each game."""

    essential_settings = ("n_pieces",)
    state_dtype = np.float64
    observation_dtype = np.float32
    usual_opponents = ("first", "random", "greedy")
    fewest_members: ClassVar[int] = 1

    n_pieces: int = setting(None, f"members in a team, 1 to {MAX_MEMBERS}")
    matrix: Matrix | None = setting(None, "player_0's chances, as in matrix=0.6 0.4/0.5 0.7, or a file; none: drawn")
    names: Names | None = field(default=None, compare=False, repr=False)  # from the matrix's file, only to be shown

    @classmethod
    def inherited(cls, preset: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
        """Return the preset's settings that still hold. A matrix brings its own size."""
        return dict(preset) if is_unset(given.get("matrix")) else {}

    def __post_init__(self) -> None:
        matrix = None
        names = None
        default_size = USUAL_MEMBERS
        if not is_unset(self.matrix):
            matrix, names = read_matrix(self.matrix, self.fewest_members)
            default_size = len(matrix)
        wanted_size = default_size if is_unset(self.n_pieces) else self.n_pieces
        n_pieces = whole_number("n_pieces", wanted_size, self.fewest_members, MAX_MEMBERS)
        if matrix and n_pieces != len(matrix):
            raise InputError(f"n_pieces={n_pieces} contradicts the matrix, which has {len(matrix)} rows")
        self._settle(n_pieces=n_pieces, matrix=matrix, names=names or self.names)

    @property
    @abstractmethod
    def columns(self) -> TableColumns:
        """Return where a state row keeps the result and the table."""

    @property
    def n_seats(self) -> int:
        return 2

    @property
    def state_width(self) -> int:
        return self.columns.table + self.n_pieces**2

    @property
    def fixed_table(self) -> np.ndarray:
        """Return the matrix as kernels take it: flat, and empty if each game draws its own."""
        if self.matrix is None:
            return np.zeros(0)
        return np.array(self.matrix, float).ravel()

    @property
    def short_name(self) -> str:
        """Return the game's name up to its matrix, which would drown a message."""
        before_matrix, _, _ = self.name.partition("matrix=")
        return before_matrix.rstrip(":,")

    def suits_an_agent_of(self, other: Game) -> bool:
        """Tell whether the other game prepares for this one's table. One fixed table teaches nothing of another."""
        return isinstance(other, TableGame) and self.is_essentially(other) and other.matrix in (None, self.matrix)

    def tables(self, states: np.ndarray) -> np.ndarray:
        """Return a view of the state rows' tables, as (..., n, n), with the members of `player_0` as the rows."""
        entries = states[..., self.columns.table :]
        return entries.reshape(*states.shape[:-1], self.n_pieces, self.n_pieces)

    def scores(self, states: np.ndarray) -> np.ndarray:
        """Return what each seat has been paid, as (..., seats)."""
        return states[..., self.columns.result, None] * [1, -1]

    def deal_of(self, state: np.ndarray) -> dict[str, object]:
        """Return the options of `reset` that deal this state row's table again."""
        return {"matrix": self.tables(state).tolist()}

    def arrangement(self, options: Mapping[str, object]) -> Arrangement:
        """Return the table that the options of `reset` give, keyed by where it starts in a state row."""
        if options.get("matrix") is None:
            return {}
        matrix, _ = read_matrix(options["matrix"], self.fewest_members)
        if len(matrix) != self.n_pieces:
            raise InputError(f"the matrix has {len(matrix)} rows, but this game has {self.n_pieces} members in a team")
        return {self.columns.table: np.ravel(matrix)}
