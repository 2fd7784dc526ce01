"""The settings."""

from dataclasses import dataclass
from typing import final

import numpy as np

from throwdown_env.core.game import Game, Layout, setting
from throwdown_env.core.settings import whole_number

# The state row after MOVER and OVER: both seats' points, the moves made, and the numbers, which are 0 once taken.
POINTS, MOVES, NUMBERS = 2, 4, 5


@final  # So mypy names any abstract property that is left.
@dataclass(frozen=True, kw_only=True)
class Draft(Game):
    state_dtype, observation_dtype, observation_bounds = np.float64, np.float32, (-1, 1)
    n_seats, points_columns = 2, slice(POINTS, POINTS + 2)

    n_numbers: int = setting(4, "how many lie on the table")

    def __post_init__(self) -> None:
        self._settle(n_numbers=whole_number("n_numbers", self.n_numbers, 1, 100))

    @property
    def n_actions(self) -> int:
        return self.n_numbers

    @property
    def setup(self) -> int:
        return self.n_numbers

    @property
    def offsets(self) -> int:
        return self.n_numbers

    @property
    def state_width(self) -> int:
        return NUMBERS + self.n_numbers

    @property
    def layout(self) -> Layout:
        return Layout({"numbers": (self.n_numbers,), "lead": (1,)})
