"""An agent file holds a trained network, which plays as a policy, without torch."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.policy import TrustedPolicy
from throwdown_env.support.files import Tensors

Shapes = dict[str, tuple[int, ...]]  # of a network's weights, by name
MAX_LEAD = 8  # In features, a larger lead counts as this one.


def layer_shapes(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    """Return the shapes of a linear layer's weights, as torch names and stores them.

    Plain ReLU layers are stored in another format, transposed: see `FeedForwardNetwork.shapes`.
    """
    return {f"{name}.weight": (n_outputs, n_inputs), f"{name}.bias": (n_outputs,)}


@inlined
def hot_index(observation: np.ndarray, start: int, length: int) -> int:
    """Return where the one lies in a one-hot part of an observation, or 0 if the part is all zeros."""
    # Written for the processor: a sum has no branch to mispredict, as a search would.
    found = 0
    for index in range(length):
        found += index * observation[start + index]
    return min(found, length - 1)  # A part with several ones must not lead outside an array.


class Network(TrustedPolicy, ABC):
    """A network holds trained weights, and the game and view that they were trained on.

    Attributes:
        name_in_files: What agent files call it. New features or layers need a new name.
        format_version: The lowest version of agent file that can hold it.
        reads_all: Whether it reads the whole observation, so that another game's must have the same parts.
        in_training: Whether a training run holds it. It then has no lookup, which would keep weights that have been
            replaced, and it plays only with kernels that the run has compiled already.
    """

    name_in_files: ClassVar[str]
    format_version: ClassVar[int]
    reads_all: ClassVar[bool] = False
    runs_user_code = False
    in_training = False

    def __init__(self, game: Game, weights: Tensors) -> None:
        self.game = game
        self.weights = weights

    @property
    def view(self) -> dict[str, bool]:
        return self.game.view_flags

    @abstractmethod
    def shapes(self) -> Shapes:
        """Return the shapes that `weights` must have, given the widths of their hidden layers."""
