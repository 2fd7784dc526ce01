"""What a frame shows, apart from how it is drawn.

Each game's folder has `scene.py` (what a seat may know), `text.py` and `picture.py` (two ways to draw that),
and `words.py` (moves as people type and read them).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from throwdown_env.core.game import Game

S = TypeVar("S", bound="Scene")
_LEAST_SHOWN_PROBABILITY = 0.005


@dataclass(frozen=True, kw_only=True)
class Scene:
    game: Game
    points: tuple[float, ...]  # by seat
    mover: int | None  # None: the game is over
    task: str  # what the mover is to do, as in "turn a card"
    passes: int = 0  # the turns in a row that count towards a stall rule; 0 if the seat may not know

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


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def headline(scene: Scene, notes: Notes) -> str:
    """Whose turn it is, or who has won."""
    if scene.mover is not None:
        return f"{notes.name(scene.mover)} to {scene.task}"
    winners = [notes.name(standing.seat) for standing in standings(scene) if standing.place == 1]
    if len(scene.points) == 1:
        return f"Game over: {winners[0]} has finished"
    return f"Game over: {winners[0]} wins" if len(winners) == 1 else f"Game over: {listed(winners)} tie"
