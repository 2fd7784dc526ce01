"""What a frame of Memory shows. Faces come from an observation, so none can slip in that the seat may not know."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.rendering.scene import Scene
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.rendering.faces import Face, faces_of
from throwdown_env.games.memory.state import FACE_SEED, FIRST_CELL, FLIPS, LAST_CELL, STALL


class Card(NamedTuple):
    face: Face | None = None  # None: not known
    is_up: bool = False
    taken_by: int | None = None


@dataclass(frozen=True, kw_only=True)
class MemoryScene(Scene):
    game: Memory
    cards: tuple[Card, ...]
    in_person: bool  # No card that lies face down is shown.

    @property
    def is_fleeting(self) -> bool:
        """The two cards of a miss."""
        return self.mover is not None and sum(card.is_up for card in self.cards) == 2

    def cleared(self) -> "MemoryScene":
        if not self.is_fleeting:
            return self
        cards = (Card(None if self.in_person else card.face) if card.is_up else card for card in self.cards)
        return replace(self, cards=tuple(cards))


def scene(game: Memory, state: np.ndarray, seat: int | None, in_person: bool = False) -> MemoryScene:
    """For a seat, or for a spectator with recall. `in_person` is for a human player, and hides face-down cards."""
    view = game.in_view({"recall": game.recall or seat is None or in_person, "history": False})
    shown = view.layout.part(view.observation(state, seat or 0), "faces")
    faces, is_half_turn = faces_of(game, int(state[FACE_SEED])), bool(state[FLIPS] % 2)
    last_turn = {int(state[FIRST_CELL]), int(state[LAST_CELL])} if state[FLIPS] else set()
    takers = state[game.columns.taken_by :].tolist()
    cards = []
    for cell, (is_known, pair, taker) in enumerate(zip(shown.any(1), shown.argmax(1), takers, strict=True)):
        is_up = bool(is_known and cell in last_turn and not taker)
        is_shown = is_known and (is_up or taker or not in_person)
        cards.append(Card(faces[pair] if is_shown else None, is_up, taker - 1 if taker else None))
    return MemoryScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if state[OVER] else int(state[MOVER]),
        task="turn a second card" if is_half_turn else "turn a card",
        passes=int(state[STALL]) * view.recall,
        cards=tuple(cards),
        in_person=in_person,
    )
