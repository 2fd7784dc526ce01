"""A learner: PPO, its opponents and its past copies, as one thing that can be saved."""

from abc import ABC, abstractmethod

import numpy as np

from throwdown_env.agents.agent_file import require_same_shapes
from throwdown_env.core.network import Network
from throwdown_env.support.files import Tensors
from throwdown_env.training.config import Config
from throwdown_env.training.model import DivergedError

ROLLOUTS_BETWEEN_COPIES = 25


class Learner(ABC):
    """A subclass makes its model, and then calls `_copy_weights_to` for its copies.

    Attributes:
        statistics: PPO's, of the last update.
    """

    def __init__(self, config: Config) -> None:
        network, self._code = config.network, config.code
        self._game, self._network = config.game.without_history, network
        self._training_game = config.training_game
        self._copies = [network(self._game, {}) for _ in range(config.past_copies)]
        self._recipe = config.recipe
        self.statistics: dict[str, float] = {}
        self._counts = np.zeros(1, np.int64)  # the rollouts so far, and then what a subclass counts

    @abstractmethod
    def _actor_weights(self) -> Tensors:
        """A copy of the latest ones, named as in an agent file."""

    @abstractmethod
    def _update(self, progress: float) -> dict[str, float]:
        """Collect one rollout, and learn from it. Returns PPO's statistics."""

    @abstractmethod
    def _model_tensors(self) -> Tensors:
        """The model's weights and the optimizer's state, named as in a checkpoint."""

    @abstractmethod
    def _restore_model(self, tensors: Tensors) -> None: ...

    @abstractmethod
    def _own_arrays(self) -> Tensors:
        """The weights that it keeps apart from the model, named as in a checkpoint."""

    @property
    def _networks(self) -> list[Network]:
        """Those whose weights it keeps apart from the model."""
        return self._copies

    def _copy_weights_to(self, *networks: Network) -> None:
        for network in networks:
            network.weights = self._actor_weights()

    def improve(self, progress: float) -> int:
        """Learn from one rollout, with `progress` of the budget spent. Returns the steps taken."""
        with np.errstate(over="ignore", invalid="ignore"):  # The result is checked.
            self.statistics = self._update(progress) | {"learning_rate": self._recipe.rates(progress)[0]}
        if not all(np.isfinite(array).all() for array in self._actor_weights().values()):
            raise DivergedError
        self._counts[0] += 1
        turn, rest = divmod(int(self._counts[0]), ROLLOUTS_BETWEEN_COPIES)
        if self._copies and not rest:
            self._copy_weights_to(self._copies[turn % len(self._copies)])
        return self._recipe.rollout_steps * self._recipe.n_games

    def policy(self) -> Network:
        return self._network(self._game, self._actor_weights())

    def tensors(self) -> Tensors:
        return self._model_tensors() | self._own_arrays() | {"counts": self._counts}

    def restore(self, tensors: Tensors) -> None:
        if self._code:
            stored = {
                name.removeprefix("weights."): each for name, each in tensors.items() if name.startswith("weights.")
            }
            require_same_shapes(self.policy().shapes(), stored, f"the run's weights do not fit {self._code.label}")
        self._restore_model(tensors)
        for name, array in (self._own_arrays() | {"counts": self._counts}).items():
            array[...] = tensors[name]
        for network in self._networks:
            network.weights = dict(network.weights)  # A network sees new weights by their identity.
