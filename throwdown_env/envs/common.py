"""What the environments share."""

import numpy as np
from gymnasium import spaces

from throwdown_env.core.game import Game


def flat_space(game: Game) -> spaces.Box:
    return spaces.Box(*game.observation_bounds, (game.layout.size,), np.float32)
