"""Two teams and their table as a seat sees them: the frame in text, and members as people type and read them."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from throwdown_env.core.scene import BEST, Notes, Scene, framed, wrapped_row
from throwdown_env.errors import InputError
from throwdown_env.games.teams.members import find_member, label
from throwdown_env.games.teams.table import TableGame
from throwdown_env.support.display import listed, printable, signed

FREE_ROLE = ""
PAIRED_ROLE = "paired"
_SEAT_STYLES = ("bold cyan", "bold yellow")
_LONGEST_TITLE = 24


class Member(NamedTuple):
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
        return f"{self.label} {self.name}".strip()

    @property
    def is_paired(self) -> bool:
        return self.role == PAIRED_ROLE


@dataclass(frozen=True, kw_only=True)
class TableScene(Scene):
    game: TableGame
    rows: tuple[Member, ...]
    columns: tuple[Member, ...]
    chances: tuple[tuple[float, ...], ...]  # of the rows
    pairings: tuple[tuple[int, int], ...]  # row and column
    returns: tuple[float, ...]  # by seat, so far

    @abstractmethod
    def _members_put_up(self) -> Iterator[tuple[str, Sequence[Member]]]:
        """Yield the frame's lines of members who are neither free nor paired, each with its heading."""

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
        return [each for status in statuses for each in self.everyone if each.status == status]

    @property
    def choices(self) -> list[Member]:
        return sorted((each for each in self.everyone if each.action is not None), key=lambda each: each.action or 0)

    @property
    def listed_choices(self) -> str:
        return listed([member.label for member in self.choices], "or")

    def chosen_by(self, action: int) -> Member:
        return next(member for member in self.choices if member.action == action)

    def move_name(self, action: int) -> str:
        return self.chosen_by(action).label

    def read_move(self, typed: str) -> int:
        """A bare number means a member of the team that is being chosen from."""
        first_choice = self.choices[0]
        anyone = {each: (each.title, each.label, each.name) for each in self.everyone}
        team = {each: (*anyone[each], str(each.number + 1)) for each in anyone if each.seat == first_choice.seat}
        member = find_member(typed, team) or find_member(typed, anyone)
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
        return percent(self.chances[row.number][column.number])

    def closing_news(self) -> list[str]:
        """Return the line that tells the result, once there is one."""
        if self.mover is not None:
            return []
        seat = self.rows[0].seat
        return [f"player_{seat} has a return of {signed(self.returns[seat])}."]

    def _table(self, width: int) -> list[Text]:
        cell = 2 + max(len(percent(chance)) for row in self.chances for chance in row)
        cell = max(cell, 4) + (len(self.rows) <= 12)
        first = max(4, min(max(cell_len(_title(each)) for each in self.rows) + 1, width - cell * len(self.rows)))
        lines = [Text.assemble(" " * first, *((f"{each.label} ".rjust(cell), _style(each)) for each in self.columns))]
        for member in self.rows:
            line = Text.assemble((set_cell_size(_title(member), first), _style(member)))
            for other in self.columns:
                if (member.number, other.number) in self.pairings:
                    line.append(f"[{self.percent_of(member, other)}]".rjust(cell), "bold")
                elif member.is_paired or other.is_paired:
                    line.append(". ".rjust(cell), "dim")
                else:
                    line.append(f"{self.percent_of(member, other)} ".rjust(cell))
            lines.append(line)
        return lines

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        lines = [Text(f"Chances of player_{self.rows[0].seat} (rows), in %", "dim"), *self._table(width), Text()]
        free = [each for each in self.everyone if each.role == FREE_ROLE]
        teams = [(f"player_{seat}", [each for each in free if each.seat == seat]) for seat in range(2)]
        for heading, members in (*teams, *self._members_put_up()):
            lines += wrapped_row(heading, [_entry(member, notes) for member in members], width)
        return framed(lines, self, notes, width)


def percent(chance: float) -> str:
    return f"{round(100 * chance, 1):g}"


def shown_name(game: TableGame, seat: int, number: int) -> str:
    """Return a member's name from the table's file, which is empty if it has none."""
    return printable(game.names[seat][number]) if game.names else ""


def _style(member: Member) -> str:
    return "dim" if member.is_paired else _SEAT_STYLES[member.seat]


def _title(member: Member) -> str:
    if cell_len(member.title) <= _LONGEST_TITLE:
        return member.title
    return set_cell_size(member.title, _LONGEST_TITLE - 2) + ".."


def _entry(member: Member, notes: Notes) -> Text:
    text = Text(f">{_title(member)}<", BEST) if member.action in notes.best else Text(f" {_title(member)} ")
    text.stylize(_style(member))
    probability = notes.probability_text(member.action)
    return text.append(f"[{probability}] ") if probability else text
