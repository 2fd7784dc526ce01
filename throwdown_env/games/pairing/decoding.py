"""One observation of the pairing game, read back as piece values."""

from typing import NamedTuple

import numpy as np

from throwdown_env.games.pairing.game import Pairing


class Decoded(NamedTuple):
    seat: int
    phase: int | None  # None: the game is over
    to_move: bool
    hand: tuple[float, ...]
    unrevealed_slots: tuple[int, ...]
    first_offered_slot: int | None
    opponent_revealed: tuple[float, ...]
    opponent_unrevealed: tuple[float, ...] | None  # None: hidden
    active: tuple[float, ...]
    offer: tuple[float, ...]


def decode(game: Pairing, observation: np.ndarray) -> Decoded:
    parts = game.view_of_size(len(observation)).layout.split(observation)

    def marked(name: str) -> list[int]:
        return parts[name].nonzero()[-1].tolist()

    def values(name: str) -> tuple[float, ...]:
        return tuple(game.deck[rank] for rank in marked(name))

    return Decoded(
        seat=marked("seat")[0],
        phase=next(iter(marked("phase")), None),
        to_move=bool(marked("to_move")),
        hand=values("hand"),
        unrevealed_slots=tuple(marked("unrevealed")),
        first_offered_slot=next(iter(marked("first_offered")), None),
        opponent_revealed=tuple(sorted(values("opponent_revealed"))),
        opponent_unrevealed=tuple(sorted(values("opponent_unrevealed"))) if game.open_hands else None,
        active=values("active"),
        offer=values("offer"),
    )
