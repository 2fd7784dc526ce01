"""A learner improves a network one rollout at a time. This base keeps its past copies, and makes its checkpoints."""

from abc import ABC, abstractmethod

import numpy as np

from throwdown_env.agents.agent_file import require_same_shapes
from throwdown_env.core.network import Network
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors
from throwdown_env.training.config import Config
from throwdown_env.training.model import LossStatistics

ROLLOUTS_BETWEEN_COPIES = 25

# These are indexes into `Learner._counts`. Only the feed-forward learner has the second.
_ROLLOUTS_INDEX = 0
AVERAGED_UPDATES_INDEX = 1


class DivergedError(InputError):
    """Training has made the network's numbers NaN or infinite."""

    def __init__(self, message: str = "the network's outputs or weights became NaN or infinite") -> None:
        super().__init__(message)


class Learner(ABC):
    """A learner has a model that it trains, and may keep past copies of it as opponents.

    A subclass makes its model, and then gives the copies their first weights with `_copy_weights_to`.

    Attributes:
        statistics: The `LossStatistics` of the last update and its learning rate, by name.
    """

    def __init__(self, config: Config) -> None:
        self._make_network = config.make_network
        self._code = config.code  # of a user's own network, or None
        self._game = config.game.without_history  # Networks are made for this one.
        self._training_game = config.training_game  # Rollouts are played in this one, which may stall sooner.
        self._recipe = config.recipe
        self._copies = [self._blank_network() for _ in range(config.past_copies)]
        self._counts = np.zeros(1, np.int64)  # A checkpoint holds this array, and a subclass may lengthen it.
        self.statistics: dict[str, float] = {}

    def improve(self, progress: float) -> int:
        """Learn from one rollout, with the share `progress` of the budget spent. Return the steps taken."""
        learning_rate, entropy_weight = self._recipe.rates(progress)
        with np.errstate(over="ignore", invalid="ignore"):  # The weights are checked next.
            statistics = self._update(progress, learning_rate, entropy_weight)
        self.statistics = statistics._asdict() | {"learning_rate": learning_rate}
        for name, array in self._model_tensors().items():
            if name.startswith("weights.") and not np.isfinite(array).all():
                raise DivergedError

        self._counts[_ROLLOUTS_INDEX] += 1
        n_rollouts = int(self._counts[_ROLLOUTS_INDEX])
        if self._copies and n_rollouts % ROLLOUTS_BETWEEN_COPIES == 0:  # The copies are replaced in turn.
            turn = n_rollouts // ROLLOUTS_BETWEEN_COPIES
            self._copy_weights_to(self._copies[turn % len(self._copies)])
        return self._recipe.rollout_steps * self._recipe.n_games

    def policy(self) -> Network:
        """Return the agent that has been learned so far. Further training does not change it."""
        return self._make_network(self._game, self._actor_weights())

    def tensors(self) -> Tensors:
        """Return all that a checkpoint holds of the learner."""
        return self._model_tensors() | self._kept_weights() | {"counts": self._counts}

    def restore(self, tensors: Tensors) -> None:
        """Go on from a checkpoint's `tensors`. Refuse them if they do not fit a user's own network."""
        if self._code:
            stored_weights = {}
            for name, array in tensors.items():
                if name.startswith("weights."):
                    stored_weights[name.removeprefix("weights.")] = array
            refusal = f"the run's weights do not fit {self._code.label}"
            require_same_shapes(self.policy().shapes(), stored_weights, refusal)

        self._restore_model(tensors)
        for name, array in self._kept_weights().items():
            array[...] = tensors[name]
        self._counts[...] = tensors["counts"]
        for network in self._kept_networks:
            # The arrays were overwritten in place. A network drops what it derived from them only for a new dict.
            network.weights = dict(network.weights)

    def _blank_network(self) -> Network:
        """Make a network of the kind that is trained, still without weights."""
        network = self._make_network(self._game, {})
        network.in_training = True
        return network

    def _copy_weights_to(self, *networks: Network) -> None:
        for network in networks:
            network.weights = self._actor_weights()

    @property
    def _kept_networks(self) -> list[Network]:
        """The networks whose weights the learner keeps apart from its model."""
        return self._copies

    @abstractmethod
    def _kept_weights(self) -> Tensors:
        """Return the arrays of `_kept_networks`, named as in a checkpoint. `restore` overwrites them in place."""

    @abstractmethod
    def _update(self, progress: float, learning_rate: float, entropy_weight: float) -> LossStatistics:
        """Collect one rollout, and learn from it."""

    @abstractmethod
    def _actor_weights(self) -> Tensors:
        """Return a copy of the actor's latest weights, named as in an agent file. Of a user's network, return all."""

    @abstractmethod
    def _model_tensors(self) -> Tensors:
        """Return the model's weights and the optimizer's state, named as in a checkpoint."""

    @abstractmethod
    def _restore_model(self, tensors: Tensors) -> None:
        """Take the model's weights and the optimizer's state from a checkpoint."""
