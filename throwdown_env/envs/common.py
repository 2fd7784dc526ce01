"""What the environments share."""

import numpy as np
from gymnasium import spaces

from throwdown_env.games.base import Game


def flat_space(game: Game) -> spaces.Box:
    return spaces.Box(0, 1, (game.layout.size,), np.float32)
