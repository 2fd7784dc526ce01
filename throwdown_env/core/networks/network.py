"""What an agent file holds."""

from abc import ABC, abstractmethod
from typing import ClassVar

from throwdown_env.core.game import Game
from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.support.tensor_file import Tensors

Shapes = dict[str, tuple[int, ...]]


class Network(BuiltinPolicy, ABC):
    """Trained weights, and the game and view that they were trained on. New features or layers need a new name."""

    network: ClassVar[str]  # its name in agent files
    format_version: ClassVar[int]  # the lowest version of agent file that can hold it
    reads_all: ClassVar[bool] = False  # It reads the whole observation, so another game's must have the same parts.

    def __init__(self, game: Game, weights: Tensors) -> None:
        self.game, self.weights = game, weights

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    @abstractmethod
    def shapes(self) -> Shapes:
        """What `weights` must hold, given the widths of their hidden layers."""
