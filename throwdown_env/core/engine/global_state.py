"""The whole of a position as one flat array, for centralised critics: by default, every seat's observation in turn."""

import numpy as np

from throwdown_env.core.game import Game


def global_state_size(game: Game) -> int:
    if "global_state" in game.spec.parts:
        return game.part("global_state").size(game)
    return game.n_seats * game.layout.size


def global_state(game: Game, row: np.ndarray) -> np.ndarray:
    if "global_state" in game.spec.parts:
        parts = game.part("global_state").parts(game, row)
    else:
        parts = [game.observation(row, seat) for seat in range(game.n_seats)]
    return np.concatenate(parts, dtype=np.float32)
