"""What the advice for either order of play shares: a captain's table, its members by name, and its units.

Our team is `player_0`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.game import REWARDS
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.teams.files.ratings import read_ratings
from throwdown_env.games.teams.files.sheets import read_rating
from throwdown_env.games.teams.members import find_member, label
from throwdown_env.games.teams.scene import TableScene
from throwdown_env.games.teams.table import Matrix, TableGame
from throwdown_env.support.display import Block, Result, Table, listed, signed

DIGITS = 9  # Values that agree to these are equal.
MOST_CHOICES_SHOWN = 12
SIDES = ("us", "them")
WHOSE = ("our", "their")


@dataclass(frozen=True)
class Pairing:
    ours: str
    theirs: str
    rating: float


@dataclass(frozen=True)
class TableAdvice(Result):
    """Every figure is ours, for the whole match, under perfect play."""

    assumption: ClassVar[str]  # the order of play in words, and how to ask for the other

    order: str
    reward: str
    unit: str
    less_is_better: bool
    cell_range: str  # the cells that were read, as `--range` takes them
    ours: list[str]
    theirs: list[str]

    def _text(self, figure: float) -> str:
        return signed(figure) if self.reward == "win" else f"{round(figure, 3) + 0:.12g}{self.unit}"

    def _heading(self) -> Iterator[Block]:
        """A row and a column of counts look like any member's, so only the captain can tell that they are none."""
        yield f"Read {self.cell_range}, with {len(self.ours)} members a side. To read other cells, give --range."
        yield f"Ours: {'; '.join(self.ours)}"
        yield f"Theirs: {'; '.join(self.theirs)}"
        yield self.assumption
        if self.reward == "win":
            meaning = "our chance of winning more matches, minus that of winning fewer"
        elif self.less_is_better:
            meaning = "sums of our ratings, where less is better"
        else:
            meaning = "sums of our ratings"
        yield f"Figures are {meaning}, if both captains play perfectly."
        yield ""

    def _table_of(self, pairings: Sequence[Pairing]) -> Table:
        rows = [[each.ours, each.theirs, f"{each.rating:.12g}{self.unit}"] for each in pairings]
        return Table(["ours", "theirs", "rating"], rows, (2,))


def first_choices(table: Table, n_shown: int = MOST_CHOICES_SHOWN) -> Iterator[Block]:
    """Yield the first rows of a table of choices, and say where the others are."""
    yield table._replace(rows=table.rows[:n_shown])
    if len(table.rows) > n_shown:
        yield f"--json has the other {len(table.rows) - n_shown}."


def first_state(game: TableGame) -> States:
    batch = BatchState(game, 1)
    batch.deal(batch.all_games)
    return states_of(batch)


def _read_scale(text: str) -> tuple[float, float]:
    try:
        low, high = (read_rating(part.strip()).value for part in text.split(":"))
    except ValueError:
        low = high = 0
    if low == high:
        raise InputError(f"--scale takes the ratings of a sure loss and of a sure win, as in 0:10, not {text!r}")
    return low, high


class CaptainsTable:
    """The ratings in a file, as chances for a game and back.

    Attributes:
        source: What a message calls it.
        size: The members in a team.
        names: By team and member.
    """

    def __init__(
        self, file: str | os.PathLike[str], reward: str, scale: str | None, table: int | None, cell_range: str | None
    ) -> None:
        self.reward = known_name(reward, REWARDS, "reward")
        self._scale = None if scale is None else _read_scale(scale)
        self._ratings = read_ratings(file, table, cell_range)
        self.source = f"the table in {file}"
        self.size = len(self._ratings.values)
        labels = tuple(tuple(label(team, member) for member in range(self.size)) for team in range(2))
        self.names = self._ratings.names or labels

    @property
    def _less_is_better(self) -> bool:
        return self.reward == "margin" and self._scale is not None and self._scale[0] > self._scale[1]

    @property
    def _worst_and_best(self) -> tuple[float, float]:
        """The ratings that count as 0 and 1 for the margin. Any two give the same sums, if they differ."""
        low = self._ratings.values.min()
        high = self._ratings.values.max()
        if high == low:
            high += 1
        return (high, low) if self._less_is_better else (low, high)

    def chances(self) -> Matrix:
        if self.reward == "win":
            chances = self._ratings.chances(self._scale, "for --reward win, add --scale LOW:HIGH")
        else:
            worst, best = self._worst_and_best
            chances = ((self._ratings.values - worst) / (best - worst)).round(12)
        return tuple(map(tuple, chances.tolist()))

    def figure(self, our_return: float) -> float:
        """Return our result over the whole match in the file's units."""
        figure = our_return
        if self.reward == "margin":
            worst, best = self._worst_and_best
            figure = self.size * worst + (best - worst) * (self.size + our_return) / 2
        digits_before_the_point = max(0, int(np.log10(abs(self._ratings.values).max() + 1)))
        return round(float(figure), DIGITS - digits_before_the_point) + 0

    def pairings(self, shown: TableScene) -> list[Pairing]:
        ours, theirs = self.names
        return [Pairing(ours[i], theirs[j], float(self._ratings.values[i, j])) for i, j in shown.pairings]

    def heading(self, order: str) -> TableAdvice:
        """Return the fields with which every advice on this table starts."""
        return TableAdvice(
            order=order,
            reward=self.reward,
            unit=self._ratings.unit.rstrip("/") if self.reward == "margin" else "",
            less_is_better=self._less_is_better,
            cell_range=self._ratings.cell_range,
            ours=list(self.names[0]),
            theirs=list(self.names[1]),
        )

    def member(self, typed: str, due_team: int | None) -> tuple[int, int]:
        """Return the team and the number of a typed name. One that both teams have goes to the team that is due."""
        side, colon, rest = typed.partition(":")
        wanted = typed
        searches = [[0, 1]]
        if colon and side.strip().lower() in SIDES:
            wanted = rest
            searches = [[SIDES.index(side.strip().lower())]]
        elif due_team is not None:
            searches.insert(0, [due_team])
        for teams in searches:
            names = {
                (team, number): (f"{WHOSE[team]} {name}", name, label(team, number))
                for team in teams
                for number, name in enumerate(self.names[team])
            }
            advice = ". Write more of it"
            if len(teams) > 1:
                advice += ", or put us: or them: in front"
            found = find_member(wanted, names, advice)
            if found:
                return found
        ours, theirs = (listed(each) for each in self.names)
        raise InputError(
            f"no member is called {typed.strip()[:40]!r}. Name one of ours ({ours}), or one of theirs ({theirs})"
        )


class Adviser(ABC):
    """It follows one pairing, name by name.

    Attributes:
        moves: The members' full names so far.
    """

    def __init__(self, table: CaptainsTable) -> None:
        self._table = table
        self.moves: list[str] = []

    @property
    @abstractmethod
    def wanted(self) -> str | None:
        """What the captain is to enter next, or `None` once all members are paired."""

    @abstractmethod
    def _play(self, typed: str) -> str:
        """Take the next name in a pairing that goes on, and return it in full."""

    @abstractmethod
    def undo(self) -> None: ...

    @abstractmethod
    def advice(self) -> TableAdvice: ...

    def play(self, typed: str) -> None:
        """Take the next member in the order of play, or raise an `InputError` that says why it cannot come."""
        if self.wanted is None:
            raise InputError(f"all members are paired before the move {typed[:40]!r}")
        self.moves.append(self._play(typed))

    @property
    def can_draw(self) -> bool:
        return False

    def advice_with_a_draw(self, generator: np.random.Generator) -> TableAdvice:
        """Return the advice, with our choice at hand drawn by its probabilities."""
        raise InputError("captains who take turns have nothing to draw. A draw goes with --order sealed")
