"""This module holds what the advisers for both orders of play share.

`CaptainsTable` turns the ratings in a captain's file into chances, and a game's returns back into ratings. An `Adviser`
follows one pairing on that table, and answers with a `TableAdvice`. Our team is `player_0`, and the table's rows.

A *figure* is our result over the whole match: with the reward `margin`, a sum of ratings in the file's units.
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
from throwdown_env.games.teams.members import find_member, folded, label
from throwdown_env.games.teams.scene import TableScene
from throwdown_env.games.teams.table import Matrix, TableGame
from throwdown_env.support.display import Block, Result, Table, listed, with_sign

DIGITS = 9  # Values that agree to these are equal.
MOST_CHOICES_SHOWN = 12
US, THEM = range(2)  # the teams, which index the words below
SIDES = ("us", "them")
WHO = ("We", "They")
WHOSE = ("our", "their")


@dataclass(frozen=True)
class RatedPairing:
    """Two members meet, and the captain's file gives them this rating."""

    ours: str
    theirs: str
    rating: float


@dataclass(frozen=True)
class TableAdvice(Result):
    """Every advice starts with these fields. Its figures are ours, for the whole match, under perfect play."""

    assumption: ClassVar[str]  # the order of play in words, and how to ask for the other

    order: str
    reward: str
    unit: str
    less_is_better: bool
    cell_range: str  # the cells that were read, as `--range` takes them
    ours: list[str]
    theirs: list[str]

    def _text(self, figure: float) -> str:
        if self.reward == "win":
            return with_sign(figure)
        rounded = round(figure, 3) + 0  # Adding 0 turns −0.0 into 0.0.
        return f"{rounded:.12g}{self.unit}"

    def _heading(self) -> Iterator[Block]:
        """Say what was read and what is assumed."""
        # A row and a column of tallies would be read as members, so show the captain what was read.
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

    def _table_of(self, pairings: Sequence[RatedPairing]) -> Table:
        rows = [[pairing.ours, pairing.theirs, f"{pairing.rating:.12g}{self.unit}"] for pairing in pairings]
        return Table(["ours", "theirs", "rating"], rows, numbers=(2,))


def first_choices(table: Table, n_shown: int = MOST_CHOICES_SHOWN) -> Iterator[Block]:
    """Yield the first rows of a table of choices, and say where the others are."""
    yield table._replace(rows=table.rows[:n_shown])
    if len(table.rows) > n_shown:
        yield f"--json has the other {len(table.rows) - n_shown}."


def first_state(game: TableGame) -> States:
    """Return the state in which a game on a fixed table starts."""
    batch = BatchState(game, 1)
    batch.deal(batch.all_games)
    return states_of(batch)


def _read_scale(text: str) -> tuple[float, float]:
    """Return the ratings of a sure loss and of a sure win, from text such as 0:10."""
    refusal = f"--scale takes the ratings of a sure loss and of a sure win, as in 0:10, not {text!r}"
    try:
        sure_loss, sure_win = (read_rating(part.strip()).value for part in text.split(":"))
    except ValueError:
        raise InputError(refusal) from None
    if sure_loss == sure_win:
        raise InputError(refusal)
    return sure_loss, sure_win


def _labels(team: int, n_members: int) -> tuple[str, ...]:
    return tuple(label(team, member) for member in range(n_members))


class CaptainsTable:
    """This table turns the ratings in a file into chances for a game, and a return back into the file's units.

    Args:
        scale: The ratings of a sure loss and of a sure win, as in `0:10`.
        table_number: Which of the file's tables to read, counted from 1.
        cell_range: The table's cells, as in `B3:G8`.

    Attributes:
        reward: What the captains play for: `margin` or `win`.
        source: What a message calls the table.
        size: The number of members in a team.
        names: The members' names, by team. Where the file has none, they are labels such as A1.
    """

    def __init__(
        self,
        file: str | os.PathLike[str],
        reward: str,
        scale: str | None,
        table_number: int | None,
        cell_range: str | None,
    ) -> None:
        self.reward = known_name(reward, REWARDS, "reward")
        self._scale = None if scale is None else _read_scale(scale)
        self._ratings = read_ratings(file, table_number, cell_range)
        self.source = f"the table in {file}"
        self.size = len(self._ratings.values)
        self.names = self._ratings.names or (_labels(US, self.size), _labels(THEM, self.size))

    @property
    def _less_is_better(self) -> bool:
        if self.reward != "margin" or self._scale is None:
            return False
        sure_loss, sure_win = self._scale
        return sure_loss > sure_win

    @property
    def _worst_and_best(self) -> tuple[float, float]:
        """Return the ratings that count as 0 and 1 for the margin. Any two give the same sums, if they differ."""
        low = self._ratings.values.min()
        high = self._ratings.values.max()
        if high == low:
            high += 1
        return (high, low) if self._less_is_better else (low, high)

    def chances(self) -> Matrix:
        """Return the game's setting `matrix`."""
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
            twice_our_wins = self.size + our_return  # in expectation, since each pairing returns 2p − 1
            figure = self.size * worst + (best - worst) * twice_our_wins / 2
        largest_rating = abs(self._ratings.values).max()
        digits_before_the_point = max(0, int(np.log10(largest_rating + 1)))
        return round(float(figure), DIGITS - digits_before_the_point) + 0  # Adding 0 turns −0.0 into 0.0.

    def pairings(self, shown: TableScene) -> list[RatedPairing]:
        """Return the pairings so far in a scene from our side."""
        our_names, their_names = self.names
        pairings = []
        for row, column in shown.pairings:
            rating = float(self._ratings.values[row, column])
            pairings.append(RatedPairing(our_names[row], their_names[column], rating))
        return pairings

    def common_fields(self, order: str) -> TableAdvice:
        """Return the fields with which every advice on this table starts."""
        return TableAdvice(
            order=order,
            reward=self.reward,
            unit=self._ratings.shown_unit if self.reward == "margin" else "",
            less_is_better=self._less_is_better,
            cell_range=self._ratings.cell_range,
            ours=list(self.names[US]),
            theirs=list(self.names[THEM]),
        )

    def find_member(self, typed: str, due_team: int | None) -> tuple[int, int]:
        """Return the team and the number of a typed name. One that both teams have goes to the team that is due."""
        prefix, colon, name_after_prefix = typed.partition(":")
        side = prefix.strip().lower()
        if colon and side in SIDES:
            team = SIDES.index(side)
            found = self._find_among(name_after_prefix, [team], team)
        else:
            found = self._find_among(typed, [US, THEM], due_team)
        if found is None:
            ours = listed(self.names[US])
            theirs = listed(self.names[THEM])
            raise InputError(
                f"no member is called {typed.strip()[:40]!r}. Give one name at a time, of ours ({ours}) or of theirs "
                f"({theirs})"
            )
        return found

    def _title_of(self, member: tuple[int, int]) -> str:
        """Return a member's name with its side, as in "their Ash"."""
        team, number = member
        return f"{WHOSE[team]} {self.names[team][number]}"

    def _find_among(self, typed: str, teams: Sequence[int], due_team: int | None) -> tuple[int, int] | None:
        names = {}
        for team in teams:
            # Titles count only if the text has their first word, or else "the" would fit all of theirs.
            is_title = folded(typed).startswith(f"{WHOSE[team]} ")
            for number, name in enumerate(self.names[team]):
                member = (team, number)
                names[member] = [name, label(team, number)]
                if is_title:
                    names[member].append(self._title_of(member))
        due_members = [(team, number) for team, number in names if team == due_team]
        advice = ". Write more of it"
        if due_team is None:
            advice += ", or put us: or them: in front"
        return find_member(typed, names, self._title_of, due_members, advice)


class Adviser(ABC):
    """An adviser follows the pairing of two teams, name by name.

    Attributes:
        moves: The members' full names so far.
    """

    def __init__(self, table: CaptainsTable) -> None:
        self._table = table
        self.moves: list[str] = []

    @property
    @abstractmethod
    def wanted(self) -> str | None:
        """Say what the captain is to enter next, or return `None` once all members are paired."""

    @abstractmethod
    def _play(self, typed: str) -> str:
        """Take the next name in a pairing that goes on. Return it in full, for `play` to add to `moves`."""

    @abstractmethod
    def undo(self) -> None:
        """Take back the last name, if there is one."""

    @abstractmethod
    def advice(self) -> TableAdvice:
        """Return the advice after the names so far."""

    def play(self, typed: str) -> None:
        """Take the next member in the order of play, or raise an `InputError` that says why it cannot come."""
        if self.wanted is None:
            raise InputError(f"all members are paired before the move {typed[:40]!r}")
        self.moves.append(self._play(typed))

    @property
    def can_draw(self) -> bool:
        """Tell whether there is a choice of ours to draw at random."""
        return False

    def advice_with_a_draw(self, generator: np.random.Generator) -> TableAdvice:
        """Return the advice, with our choice at hand drawn by its probabilities."""
        raise InputError("captains who take turns have nothing to draw. A draw goes with --order sealed")
