"""Memory for a centralised critic. With recall all seats see the same, and no seat sees the unseen cards."""

import numpy as np

from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.state import FLIPS, SAW_UNSEEN


def size(game: Memory) -> int:
    return game.in_view({"recall": True}).layout.size + game.n_cells * game.n_pairs + 1


def parts(game: Memory, row: np.ndarray) -> list[np.ndarray]:
    """What seat 0 sees with recall, every card, and whether the card that is up was unseen before."""
    cards = row[game.columns.layout : game.columns.shown_at, None] == np.arange(game.n_pairs)
    is_new = row[[SAW_UNSEEN]] * (row[FLIPS] % 2) != 0
    return [game.in_view({"recall": True}).observation(row, 0), cards.ravel(), is_new]
