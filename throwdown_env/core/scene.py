"""A game as a seat sees it, and what the text frames of all games share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from throwdown_env.core.game import Game
from throwdown_env.support.display import listed

S = TypeVar("S", bound="Scene")
_LEAST_SHOWN_PROBABILITY = 0.005
BEST = "bold reverse"
_MOST_SEATS_IN_ONE_COLUMN = 6
_WIDTH_OF_A_PIPE = 200
_LABEL_WIDTH = 10


@dataclass(frozen=True, kw_only=True)
class Scene(ABC):
    """What one seat may know of a position. It is read from observations, so no frame can leak a hidden card."""

    game: Game
    points: tuple[float, ...]  # by seat
    mover: int | None  # None: the game is over
    task: str  # what the mover is to do, as in "turn a card"
    passes: int = 0  # the turns in a row that have passed; 0 if the seat may not know

    @property
    def scores(self) -> tuple[float, ...]:
        """What the seats are ranked by."""
        return self.points

    @property
    def is_fleeting(self) -> bool:
        """Whether it shows something only briefly, as the two cards of a miss. `cleared` is the scene after that."""
        return False

    def cleared(self: S) -> S:
        return self

    def public(self: S) -> S:
        """With only what all seats may know."""
        return self

    @abstractmethod
    def draw(self, notes: "Notes", width: int, is_plain: bool) -> Text:
        """The frame in text. It is ASCII if `is_plain`."""

    @abstractmethod
    def question(self) -> str:
        """What a person at a terminal is asked to enter."""

    @abstractmethod
    def what_to_click(self) -> str: ...

    @abstractmethod
    def move_name(self, action: int) -> str:
        """A legal action as people type it."""

    @abstractmethod
    def read_move(self, typed: str) -> int:
        """The legal action that this names. Else it raises an `InputError` that says why it is none."""

    def checked_move(self, action: int) -> int:
        """The same for a click, where a picture has places for illegal actions."""
        return action

    @abstractmethod
    def narrate(self, action: int, after: Any) -> list[str]:
        """What a move did, given the same seat's scene after it."""


class Standing(NamedTuple):
    place: int  # counted from 1; equal points share one
    seat: int
    points: str


def standings(scene: Scene) -> list[Standing]:
    scores = scene.scores
    return [
        Standing(1 + sum(other > scores[seat] for other in scores), seat, f"{round(scene.points[seat], 2):g}")
        for seat in sorted(range(len(scores)), key=lambda seat: -scores[seat])
    ]


@dataclass(frozen=True)
class Notes:
    """What `play` and `watch` add to a frame."""

    players: Sequence[str] = ()  # who holds each seat
    lines: Sequence[str] = ()
    probabilities: Sequence[float] = ()  # the mover's, for each action
    best: frozenset[int] = field(default_factory=frozenset)  # the actions to mark
    may_keep_passing: bool = False

    def name(self, seat: int) -> str:
        return f"player_{seat}" + (f" ({self.players[seat]})" if self.players else "")

    def probability_text(self, action: int | None) -> str:
        probability = self.probabilities[action] if action is not None and len(self.probabilities) else 0
        return f"{probability:.0%}" if probability >= _LEAST_SHOWN_PROBABILITY else ""


def headline(scene: Scene, notes: Notes) -> str:
    """Whose turn it is, or who has won."""
    if scene.mover is not None:
        return f"{notes.name(scene.mover)} to {scene.task}"
    winners = [notes.name(standing.seat) for standing in standings(scene) if standing.place == 1]
    if len(scene.points) == 1:
        return f"Game over: {winners[0]} has finished"
    return f"Game over: {winners[0]} wins" if len(winners) == 1 else f"Game over: {listed(winners)} tie"


def wrapped_row(label: str, entries: Sequence[Text], width: int) -> list[Text]:
    lines = [Text(label.ljust(_LABEL_WIDTH))]
    for entry in entries or [Text(" -")]:
        if lines[-1].cell_len > _LABEL_WIDTH and lines[-1].cell_len + entry.cell_len > width:
            lines.append(Text(" " * _LABEL_WIDTH))
        lines[-1].append(entry)
    return lines


def leaderboard(scene: Scene, notes: Notes, width: int) -> list[Text]:
    """An arrow marks the seat to move."""
    name_width = max(cell_len(notes.name(seat)) for seat in range(len(scene.points)))
    place_width, points_width = len(str(len(scene.points))), max(len(each.points) for each in standings(scene))
    entries = []
    for place, seat, points in standings(scene):
        name = notes.name(seat) + " " * (name_width - cell_len(notes.name(seat)))
        arrow, style = (">", "bold") if seat == scene.mover else (" ", "")
        entries.append(Text(f"{arrow} {place:>{place_width}}. {name}  {points:>{points_width}}", style))
    in_a_line = 1 if len(entries) <= _MOST_SEATS_IN_ONE_COLUMN else max(1, (width + 3) // (entries[0].cell_len + 3))
    return [Text("   ").join(entries[start : start + in_a_line]) for start in range(0, len(entries), in_a_line)]


def framed(board: list[Text], scene: Scene, notes: Notes, width: int) -> Text:
    """The board, with the leaderboard, the notes and the headline under it."""
    lines = [*board, Text(), *leaderboard(scene, notes, width), Text(), *map(Text, notes.lines)]
    if not (scene.is_fleeting and notes.lines):  # Nobody is to move until those have been read.
        lines.append(Text(headline(scene, notes), "bold"))
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)


def frame_for(console: Console, scene: Scene, notes: Notes) -> Text:
    """No wider than the console, and in ASCII if it can show nothing else."""
    width = console.width if console.is_terminal else _WIDTH_OF_A_PIPE
    return scene.draw(notes, width, is_plain=not console.encoding.startswith("utf"))


def as_string(text: Text, console: Console) -> str:
    """With colour codes only if the console is a terminal that wants them."""
    with console.capture() as captured:
        console.print(text, soft_wrap=True, end="")
    return captured.get()


def who(player: int, seat: int, verb: str = "") -> str:
    """As in "You offer" or "player_1 offers"."""
    first, space, rest = verb.partition(" ")
    return (f"You {verb}" if player == seat else f"player_{player} {first}{'s' * bool(verb)}{space}{rest}").strip()


def spaced(items: Iterable[object]) -> str:
    return " ".join(map(str, items)) or "none"
