"""The kinds of mistake in the games that `reveals.py` moves: one for each kind of decision."""

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.reveal_columns import PHASE

KINDS = ("opening", "offer", "pairing")
_KIND_OF_PHASE = np.array([0, 1, 1, 2])  # An offer takes two reveals.


def kinds(game: Game, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, A): for each action, the index in `KINDS` of the mistake that it would be."""
    return _KIND_OF_PHASE[rows[:, PHASE].astype(int), None].repeat(game.n_actions, 1)
