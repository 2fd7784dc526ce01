"""The match-up game as a seat sees it: its frame in text, and its moves as people type and read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import BEST, Notes, Scene, framed, wrapped_row
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, PAIRED, SECOND_OFFERED, UNREVEALED, Matchup
from throwdown_env.games.matchup.members import find_member, label
from throwdown_env.games.reveals import PAIRING, PHASE
from throwdown_env.support.display import listed, printable, signed

_TASKS = ("put up the opening member", "offer a first member", "offer a second member", "choose a pairing")
_SEAT_STYLES = ("bold cyan", "bold yellow")
_LONGEST_TITLE = 24


class Member(NamedTuple):
    seat: int
    number: int  # from 0
    name: str  # empty if it has none
    status: int
    action: int | None  # the mover's action that chooses it

    @property
    def label(self) -> str:
        return label(self.seat, self.number)

    @property
    def title(self) -> str:
        return f"{self.label} {self.name}".strip()


@dataclass(frozen=True, kw_only=True)
class MatchupScene(Scene):
    game: Matchup
    rows: tuple[Member, ...]
    columns: tuple[Member, ...]
    chances: tuple[tuple[float, ...], ...]  # of the rows
    pairings: tuple[tuple[int, int], ...]  # row and column
    returns: tuple[float, ...]  # by seat, so far

    @property
    def scores(self) -> tuple[float, ...]:
        return self.returns

    def having(self, *statuses: int) -> list[Member]:
        return [each for status in statuses for each in (*self.rows, *self.columns) if each.status == status]

    @property
    def active(self) -> Member | None:
        return next(iter(self.having(IS_ACTIVE)), None)

    @property
    def offer(self) -> list[Member]:
        return self.having(FIRST_OFFERED, SECOND_OFFERED)

    @property
    def choices(self) -> list[Member]:
        return sorted(
            (each for each in (*self.rows, *self.columns) if each.action is not None), key=lambda each: each.action or 0
        )

    def _is_pairing(self) -> bool:
        return len(self.offer) == 2

    def question(self) -> str:
        options = listed([member.label for member in self.choices], "or")
        if self.active and self._is_pairing():
            return f"Enter the member that your {self.active.label} is to meet ({options})"
        return f"Enter a member of yours ({options})"

    def what_to_click(self) -> str:
        return "Click one of the two members on offer." if self._is_pairing() else "Click a member of yours."

    def move_name(self, action: int) -> str:
        return next(member.label for member in self.choices if member.action == action)

    def read_move(self, typed: str) -> int:
        seat, everyone = self.choices[0].seat, (*self.rows, *self.columns)
        team = {
            each: (each.title, each.label, each.name, str(each.number + 1)) for each in everyone if each.seat == seat
        }
        member = find_member(typed, team) or find_member(
            typed, {each: (each.title, each.label, each.name) for each in everyone}
        )
        if member is None:
            raise InputError(f"{typed.strip()[:30]!r} is not a member: enter a label such as {self.choices[0].label}")
        if member.action is not None:
            return member.action
        if self._is_pairing():
            raise InputError(f"{member.title} is not on offer")
        is_own = member.seat == seat and member.status != UNREVEALED
        raise InputError(f"{member.title} has already been put up" if is_own else f"{member.title} is not one of yours")

    def narrate(self, action: int, after: "MatchupScene") -> list[str]:
        events = []
        if not self._is_pairing():
            member = next(each for each in self.choices if each.action == action)
            events.append(f"player_{self.mover} {'offers' if self.active else 'opens with'} {member.title}.")
        chosen = [each for each in self.choices if each.action == action]
        new = [
            (after.rows[row], after.columns[column])
            for row, column in after.pairings
            if (row, column) not in self.pairings
        ]
        for row, column in sorted(new, key=lambda pair: chosen[0].label not in (pair[0].label, pair[1].label)):
            chance = percent(after.chances[row.number][column.number])
            events.append(f"{row.title} meets {column.title}, and wins with a chance of {chance}%.")
        if after.mover is None:
            events.append(f"player_{after.rows[0].seat} has a return of {signed(after.returns[after.rows[0].seat])}.")
        return events

    def _table(self, width: int) -> list[Text]:
        cell = 2 + max(len(percent(chance)) for row in self.chances for chance in row)
        cell = max(cell, 4) + (len(self.rows) <= 12)
        first = max(4, min(max(cell_len(_title(each)) for each in self.rows) + 1, width - cell * len(self.rows)))
        lines = [Text.assemble(" " * first, *((f"{each.label} ".rjust(cell), _style(each)) for each in self.columns))]
        for member, chances in zip(self.rows, self.chances, strict=True):
            lines.append(Text.assemble((set_cell_size(_title(member), first), _style(member))))
            for other, chance in zip(self.columns, chances, strict=True):
                if (member.number, other.number) in self.pairings:
                    lines[-1].append(f"[{percent(chance)}]".rjust(cell), "bold")
                else:
                    is_out = PAIRED in (member.status, other.status)
                    lines[-1].append(f"{'.' if is_out else percent(chance)} ".rjust(cell), "dim" * is_out)
        return lines

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        def row(name: str, members: Sequence[Member]) -> list[Text]:
            return wrapped_row(name, [_entry(member, notes) for member in members], width)

        lines = [Text(f"Chances of player_{self.rows[0].seat} (rows), in %", "dim"), *self._table(width), Text()]
        for seat in range(2):
            lines += row(f"player_{seat}", [each for each in self.having(UNREVEALED) if each.seat == seat])
        lines += [*row("active", [self.active] if self.active else []), *row("offer", self.offer)]
        return framed(lines, self, notes, width)


def percent(chance: float) -> str:
    return f"{round(100 * chance, 1):g}"


def scene(game: Matchup, state: np.ndarray, seat: int | None, in_person: bool = False) -> MatchupScene:
    """A spectator sees it from the side of `player_0`."""
    return _scene(game, game.names, state.tobytes(), seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Matchup, names: Any, row: bytes, seat: int | None) -> MatchupScene:
    state = np.frombuffer(row, game.state_dtype).copy()
    seat, mover, is_pairing = seat or 0, None if state[OVER] else int(state[MOVER]), state[PHASE] == PAIRING
    seen = game.layout.split(observation_of(game, state, seat))

    def member(owner: int, number: int, status: int) -> Member:
        action = None
        if is_pairing and status in (FIRST_OFFERED, SECOND_OFFERED):
            action = game.n_pieces + status - FIRST_OFFERED
        elif not is_pairing and owner == mover and status == UNREVEALED:
            action = number
        return Member(owner, number, printable(game.names[owner][number]) if game.names else "", status, action)

    rows, columns = (
        tuple(member(owner, number, status) for number, status in enumerate(seen[part].argmax(1).tolist()))
        for owner, part in ((seat, "own"), (1 - seat, "opponent"))
    )
    return MatchupScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=mover,
        task="" if mover is None else _TASKS[int(state[PHASE])],
        rows=rows,
        columns=columns,
        chances=tuple(map(tuple, seen["chances"].tolist())),
        pairings=tuple((row, column) for row, column in np.argwhere(seen["pairings"]).tolist()),
        returns=tuple(game.scores(state).round(9).tolist()),
    )


def _style(member: Member) -> str:
    return "dim" if member.status == PAIRED else _SEAT_STYLES[member.seat]


def _title(member: Member) -> str:
    return (
        member.title
        if cell_len(member.title) <= _LONGEST_TITLE
        else set_cell_size(member.title, _LONGEST_TITLE - 2) + ".."
    )


def _entry(member: Member, notes: Notes) -> Text:
    text = Text(f">{_title(member)}<", BEST) if member.action in notes.best else Text(f" {_title(member)} ")
    text.stylize(_style(member))
    probability = notes.probability_text(member.action)
    return text.append(f"[{probability}] ") if probability else text
