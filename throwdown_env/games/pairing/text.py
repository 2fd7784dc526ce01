"""The pairing game as text. It is drawn from an observation, so it shows only what that seat knows."""

import numpy as np

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.reading import read

_TASKS = ("reveals the opening piece", "reveals a first piece", "reveals a second piece", "chooses a pairing")


def _listed(pieces: tuple[float, ...]) -> str:
    return " ".join(map(str, pieces)) or "-"


def draw(game: Pairing, observation: np.ndarray, seat: int) -> str:
    seen = read(game, observation)
    own, other = f"player_{seat}", f"player_{1 - seat}"
    hand = " ".join(
        str(piece) if slot in seen.unrevealed_slots else f"({piece})" for slot, piece in enumerate(seen.hand)
    )
    rest = seen.opponent_unrevealed or ("?",) * (game.n_pieces - len(seen.opponent_revealed))
    other_hand = " ".join([*map(str, rest), *(f"({piece})" for piece in seen.opponent_revealed)])
    turn = "game over" if seen.phase is None else f"{own if seen.to_move else other} {_TASKS[seen.phase]}"
    return (
        f"{own}  points {seen.points[0]}  hand {hand}\n"
        f"{other}  points {seen.points[1]}  hand {other_hand}\n"
        f"active {_listed(seen.active)}  offer {_listed(seen.offer)}\n{turn}"
    )
