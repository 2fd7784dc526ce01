"""A scene is a game as a seat sees it. The functions here draw what the text frames of all games share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from throwdown_env.core.game import Game
from throwdown_env.support.display import listed

S = TypeVar("S", bound="Scene")
BEST = "bold reverse"  # the style of a best move
_LEAST_SHOWN_PROBABILITY = 0.005
_MOST_SEATS_IN_ONE_COLUMN = 6
_WIDTH_OF_A_PIPE = 200
_LABEL_WIDTH = 10
_COLUMN_GAP = 3


@dataclass(frozen=True, kw_only=True)
class Scene(ABC):
    """A scene holds what one seat may know of a position.

    It is read from observations, so no frame can leak a hidden card.
    """

    game: Game
    points: tuple[float, ...]  # by seat
    mover: int | None  # None: the game is over
    next_move: str  # what the mover is to do, as in "turn a card"
    passes: int = 0  # the turns in a row that have passed; 0 if the seat may not know

    @property
    def scores(self) -> tuple[float, ...]:
        """The seats are ranked by these."""
        return self.points

    @property
    def is_fleeting(self) -> bool:
        """This tells whether it shows something only briefly, such as the two cards of a miss."""
        return False

    def cleared(self: S) -> S:
        """Return the scene without what it shows only briefly."""
        return self

    def public(self: S) -> S:
        """Return the scene with only what all seats may know."""
        return self

    @abstractmethod
    def draw(self, notes: "Notes", width: int, is_plain: bool) -> Text:
        """Draw the frame in text. It is ASCII if `is_plain`."""

    @abstractmethod
    def question(self) -> str:
        """Say what a person at a terminal is asked to enter."""

    @abstractmethod
    def what_to_click(self) -> str:
        """Say what a person at the window is asked to click."""

    @abstractmethod
    def move_name(self, action: int) -> str:
        """Write a legal action as people type it."""

    @abstractmethod
    def read_move(self, typed: str) -> int:
        """Return the legal action that this names, or raise an `InputError` that says why it is none."""

    def checked_move(self, action: int) -> int:
        """Return an action that was clicked, or raise as `read_move` does: a picture may have illegal ones too."""
        return action

    @abstractmethod
    def narrate(self: S, action: int, after: S) -> list[str]:
        """Tell what a move did, given the same seat's scene after it."""


class SeatStanding(NamedTuple):
    """This is a seat's line in the leaderboard."""

    place: int  # counted from 1; equal scores share one
    seat: int
    points: str


def standings(scene: Scene) -> list[SeatStanding]:
    """Rank the seats, the best first."""
    scores = scene.scores
    best_first = sorted(range(len(scores)), key=lambda seat: -scores[seat])
    ranked = []
    for seat in best_first:
        n_ahead = sum(score > scores[seat] for score in scores)
        points = round(scene.points[seat], 2)
        ranked.append(SeatStanding(1 + n_ahead, seat, f"{points:g}"))
    return ranked


@dataclass(frozen=True)
class Notes:
    """Notes are what `play` and `watch` add to a frame."""

    players: Sequence[str] = ()  # who holds each seat
    lines: Sequence[str] = ()
    probabilities: Sequence[float] = ()  # the mover's, for each action
    best: frozenset[int] = field(default_factory=frozenset)  # the actions to mark
    may_keep_passing: bool = False

    def name(self, seat: int) -> str:
        """Name a seat, and who holds it if that is known."""
        if self.players:
            return f"player_{seat} ({self.players[seat]})"
        return f"player_{seat}"

    def probability_text(self, action: int | None) -> str:
        """Write an action's probability in percent, or nothing if it is unknown or too small to show."""
        if action is None or len(self.probabilities) == 0:
            return ""
        probability = self.probabilities[action]
        return f"{probability:.0%}" if probability >= _LEAST_SHOWN_PROBABILITY else ""


def headline(scene: Scene, notes: Notes) -> str:
    """Say whose turn it is, or who has won."""
    if scene.mover is not None:
        return f"{notes.name(scene.mover)} to {scene.next_move}"
    winners = [notes.name(standing.seat) for standing in standings(scene) if standing.place == 1]
    if len(scene.points) == 1:
        return f"Game over: {winners[0]} has finished"
    if len(winners) == 1:
        return f"Game over: {winners[0]} wins"
    return f"Game over: {listed(winners)} tie"


def shows_headline(scene: Scene, notes: Notes) -> bool:
    """Tell whether a frame has a headline. Nobody is to move until the notes on a fleeting scene have been read."""
    return not (scene.is_fleeting and notes.lines)


def wrapped_row(label: str, entries: Sequence[Text], width: int) -> list[Text]:
    """Write a label and its entries, in as many lines as this width needs."""
    if not entries:
        entries = [Text(" -")]
    lines = [Text(label.ljust(_LABEL_WIDTH))]
    for entry in entries:
        used_width = lines[-1].cell_len
        has_entries = used_width > _LABEL_WIDTH
        if has_entries and used_width + entry.cell_len > width:
            lines.append(Text(" " * _LABEL_WIDTH))
        lines[-1].append(entry)
    return lines


def _leaderboard_entries(scene: Scene, notes: Notes) -> list[Text]:
    """Write each seat's standing, all in the same width. An arrow marks the seat to move."""
    ranked = standings(scene)
    place_width = len(str(len(ranked)))
    name_width = max(cell_len(notes.name(standing.seat)) for standing in ranked)
    points_width = max(len(standing.points) for standing in ranked)
    entries = []
    for place, seat, points in ranked:
        name = notes.name(seat)
        padding = " " * (name_width - cell_len(name))  # A character may be two cells wide.
        entry = f"{place:>{place_width}}. {name}{padding}  {points:>{points_width}}"
        if seat == scene.mover:
            entries.append(Text(f"> {entry}", "bold"))
        else:
            entries.append(Text(f"  {entry}"))
    return entries


def leaderboard(scene: Scene, notes: Notes, width: int) -> list[Text]:
    """Write the lines of the leaderboard. Many seats take as many columns as fit."""
    entries = _leaderboard_entries(scene, notes)
    n_columns = 1
    if len(entries) > _MOST_SEATS_IN_ONE_COLUMN:
        column_width = entries[0].cell_len + _COLUMN_GAP
        n_columns = max(1, (width + _COLUMN_GAP) // column_width)
    gap = Text(" " * _COLUMN_GAP)
    return [gap.join(entries[start : start + n_columns]) for start in range(0, len(entries), n_columns)]


def framed_text(board: list[Text], scene: Scene, notes: Notes, width: int) -> Text:
    """Put the leaderboard, the notes and the headline under the lines of a board."""
    lines = [*board, Text(), *leaderboard(scene, notes, width), Text()]
    lines += [Text(note) for note in notes.lines]
    if shows_headline(scene, notes):
        lines.append(Text(headline(scene, notes), "bold"))
    for line in lines:
        line.rstrip()  # A `Text` does that in place.
    return Text("\n").join(lines)


def frame_for(console: Console, scene: Scene, notes: Notes) -> Text:
    """Draw a frame that is no wider than the console, and in ASCII if that can show nothing else."""
    width = console.width if console.is_terminal else _WIDTH_OF_A_PIPE
    return scene.draw(notes, width, is_plain=not console.encoding.startswith("utf"))


def as_string(text: Text, console: Console) -> str:
    """Return what the console would print. It has colour codes only for a terminal that wants them."""
    if console.color_system is None:  # Rich would take as long to drop the styles as the frame took to draw.
        return text.plain
    with console.capture() as captured:
        console.print(text, soft_wrap=True, end="")
    return captured.get()


def who(player: int, seat: int, verb: str = "") -> str:
    """Name a player to the reader in `seat`, with the verb to match: "You offer", or "player_1 offers"."""
    if player == seat:
        return f"You {verb}".strip()
    if not verb:
        return f"player_{player}"
    first_word, space, rest = verb.partition(" ")
    return f"player_{player} {first_word}s{space}{rest}".strip()


def spaced(items: Iterable[object]) -> str:
    """Write the items with spaces between them, or "none"."""
    return " ".join(map(str, items)) or "none"
