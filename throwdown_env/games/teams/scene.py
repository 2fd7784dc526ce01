"""This module shows two teams and their table as a seat sees them, in text, and reads the members that people type."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from throwdown_env.core.scene import BEST, Notes, Scene, framed_text, wrapped_row
from throwdown_env.errors import InputError
from throwdown_env.games.teams.members import find_member, label
from throwdown_env.games.teams.table import TableGame
from throwdown_env.support.display import listed, printable, with_sign

FREE_ROLE = ""
PAIRED_ROLE = "paired"
_SEAT_STYLES = ("bold cyan", "bold yellow")
_LONGEST_TITLE = 24
_NARROWEST_COLUMN = 4  # characters
_MOST_SPACED_COLUMNS = 12


class Member(NamedTuple):
    """This holds what a scene's viewer knows of one member, and the action that chooses it."""

    seat: int
    number: int  # from 0
    name: str  # empty if it has none
    status: int  # as the game's observation numbers it
    role: str  # that status in a word
    action: int | None  # the mover's action that chooses it

    @property
    def label(self) -> str:
        return label(self.seat, self.number)

    @property
    def title(self) -> str:
        """Return the label, and the name if there is one."""
        return f"{self.label} {self.name}".strip()

    @property
    def is_paired(self) -> bool:
        return self.role == PAIRED_ROLE


@dataclass(frozen=True, kw_only=True)
class TableScene(Scene):
    """This scene holds both teams and their table. The viewer's own members are the rows."""

    game: TableGame
    rows: tuple[Member, ...]
    columns: tuple[Member, ...]
    chances: tuple[tuple[float, ...], ...]  # of the rows
    pairings: tuple[tuple[int, int], ...]  # row and column
    returns: tuple[float, ...]  # by seat, so far

    @abstractmethod
    def _members_put_up(self) -> Iterator[tuple[str, Sequence[Member]]]:
        """Yield the members who are neither free nor paired, in groups that each get a heading and a line of text."""

    @abstractmethod
    def _why_not(self, member: Member) -> str:
        """Say why the mover cannot choose this member, as in "is not on offer"."""

    @property
    def scores(self) -> tuple[float, ...]:
        return self.returns

    @property
    def everyone(self) -> tuple[Member, ...]:
        return (*self.rows, *self.columns)

    def having(self, *statuses: int) -> list[Member]:
        """Return the members of both teams who have these statuses, in the order of the statuses."""
        members = []
        for status in statuses:
            members += [member for member in self.everyone if member.status == status]
        return members

    @property
    def choices(self) -> list[Member]:
        """Return the members that the mover can choose, in the order of their actions."""
        members = [member for member in self.everyone if member.action is not None]
        return sorted(members, key=attrgetter("action"))

    @property
    def listed_choices(self) -> str:
        return listed([member.label for member in self.choices], "or")

    def chosen_by(self, action: int) -> Member:
        return next(member for member in self.choices if member.action == action)

    def move_name(self, action: int) -> str:
        return self.chosen_by(action).label

    def read_move(self, typed: str) -> int:
        """Return the action that a label or a name chooses. A bare number means one of the team being chosen from."""
        first_choice = self.choices[0]
        due_members = [member for member in self.everyone if member.seat == first_choice.seat]
        names = {member: [member.title, member.label, member.name] for member in self.everyone}
        for teammate in due_members:
            names[teammate].append(str(teammate.number + 1))

        member = find_member(typed, names, attrgetter("title"), due_members)
        if member is None:
            raise InputError(f"{typed.strip()[:30]!r} is not a member: enter a label such as {first_choice.label}")
        if member.action is None:
            raise InputError(f"{member.title} {self._why_not(member)}")
        return member.action

    def paired_since(self, earlier: "TableScene") -> list[tuple[Member, Member]]:
        """Return the row and the column of each pairing that the same seat's earlier scene lacks."""
        new = [pairing for pairing in self.pairings if pairing not in earlier.pairings]
        return [(self.rows[row], self.columns[column]) for row, column in new]

    def percent_of(self, row: Member, column: Member) -> str:
        """Return the chance of a row against a column, in percent."""
        return percent(self.chances[row.number][column.number])

    def closing_news(self) -> list[str]:
        """Return the line that tells the result, once there is one."""
        if self.mover is not None:
            return []
        seat = self.rows[0].seat
        return [f"player_{seat} has a return of {with_sign(self.returns[seat])}."]

    def _column_width(self) -> int:
        longest_percent = max(len(percent(chance)) for chance in chain.from_iterable(self.chances))
        width = max(longest_percent + 2, _NARROWEST_COLUMN)  # A pairing stands in brackets.
        return width + 1 if len(self.rows) <= _MOST_SPACED_COLUMNS else width

    def _cell(self, row: Member, column: Member) -> tuple[str, str | None]:
        """Return a cell's text and its style."""
        if (row.number, column.number) in self.pairings:
            return f"[{self.percent_of(row, column)}]", "bold"
        if row.is_paired or column.is_paired:
            return ". ", "dim"
        return f"{self.percent_of(row, column)} ", None

    def _table(self, width: int) -> list[Text]:
        """Return the table's lines. The rows' titles are cut to the room that the columns leave of `width`."""
        column_width = self._column_width()
        longest_title = max(cell_len(_short_title(row)) for row in self.rows)
        room_for_titles = width - column_width * len(self.columns)
        title_width = max(_NARROWEST_COLUMN, min(longest_title + 1, room_for_titles))

        heading = Text(" " * title_width)
        for column in self.columns:
            heading.append(f"{column.label} ".rjust(column_width), _style(column))
        lines = [heading]
        for row in self.rows:
            line = Text()
            line.append(set_cell_size(_short_title(row), title_width), _style(row))
            for column in self.columns:
                text, style = self._cell(row, column)
                line.append(text.rjust(column_width), style)
            lines.append(line)
        return lines

    def _free_members(self) -> Iterator[tuple[str, Sequence[Member]]]:
        """Yield each seat's free members, with their heading in the frame."""
        free = [member for member in self.everyone if member.role == FREE_ROLE]
        for seat in range(2):
            yield f"player_{seat}", [member for member in free if member.seat == seat]

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        caption = Text(f"Chances of player_{self.rows[0].seat} (rows), in %", "dim")
        lines = [caption, *self._table(width), Text()]
        for heading, members in (*self._free_members(), *self._members_put_up()):
            lines += wrapped_row(heading, [_member_text(member, notes) for member in members], width)
        return framed_text(lines, self, notes, width)


def percent(chance: float) -> str:
    """Return a chance in percent, with at most one decimal and without the sign."""
    return f"{round(100 * chance, 1):g}"


def shown_name(game: TableGame, seat: int, number: int) -> str:
    """Return a member's name from the table's file, which is empty if it has none."""
    return printable(game.names[seat][number]) if game.names else ""


def _style(member: Member) -> str:
    return "dim" if member.is_paired else _SEAT_STYLES[member.seat]


def _short_title(member: Member) -> str:
    if cell_len(member.title) <= _LONGEST_TITLE:
        return member.title
    return set_cell_size(member.title, _LONGEST_TITLE - 2) + ".."


def _member_text(member: Member, notes: Notes) -> Text:
    title = _short_title(member)
    is_best = member.action in notes.best
    text = Text(f">{title}<", BEST) if is_best else Text(f" {title} ")
    text.stylize(_style(member))
    probability = notes.probability_text(member.action)
    if probability:
        text.append(f"[{probability}] ")
    return text
