"""What the faces share."""

from importlib import import_module

import numpy as np
from gymnasium import spaces

from throwdown_env.engine.table import Table
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.games.base import Game

RENDER_MODES = ["ansi"]
RENDER_FPS = 2


def flat_space(game: Game) -> spaces.Box:
    return spaces.Box(0, 1, (game.layout.size,), np.float32)


def checked_render_mode(render_mode: str | None) -> str | None:
    try:
        return None if render_mode is None else known_name(render_mode, RENDER_MODES, "render_mode")
    except InputError as error:  # SB3's make_vec_env asks for rgb_array, and does without on a TypeError.
        raise InputTypeError(str(error)) from None


def draw(table: Table, index: int, seat: int) -> str:
    """Game `index` of the table, as far as `seat` may know it."""
    observation = table.observe(table.game, np.array([index]), np.array([seat]))[0]
    return import_module(f"throwdown_env.games.{table.game.kind}.text").draw(table.game, observation, seat)
