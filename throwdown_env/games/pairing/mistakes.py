"""The kinds of mistake in the pairing game: one for each kind of decision."""

import numpy as np

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import PHASE

KINDS = ("opening", "offer", "pairing")
_KIND_OF_PHASE = np.array([0, 1, 1, 2])  # An offer takes two reveals.


def kinds(game: Pairing, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, A): for each action, the index in `KINDS` of the mistake that it would be."""
    return _KIND_OF_PHASE[rows[:, PHASE], None].repeat(game.n_actions, 1)
