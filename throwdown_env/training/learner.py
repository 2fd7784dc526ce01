"""What the learners share: PPO's inputs and statistics, past copies, and what a checkpoint holds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from throwdown_env.agents.agent_file import require_same_shapes
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.network import Network
from throwdown_env.core.recipe import Recipe
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors
from throwdown_env.training.config import Config

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-5
STATISTICS = ("entropy", "value_loss", "approx_kl")
_MASKED_LOGIT = np.float32(-1e4)  # Its exponential is 0, and it is finite, so their product is 0 too.
ROLLOUTS_BETWEEN_COPIES = 25


class DivergedError(InputError):
    def __init__(self, message: str = "the network's outputs or weights became NaN or infinite") -> None:
        super().__init__(message)


class Steps(NamedTuple):
    """A rollout or a minibatch, with a row for each step."""

    features: np.ndarray
    masks: np.ndarray  # of the choices
    choices: np.ndarray
    log_probabilities: np.ndarray  # of those choices, when they were made
    advantages: np.ndarray
    returns: np.ndarray
    magnet_logs: np.ndarray  # the magnet's log-probabilities of all choices; without a magnet, no columns


class Model(Protocol):
    """An actor, a critic and their optimizer. All arrays of floats are float32."""

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unmasked logits (N, C) and values (N,), lent until the next call."""

    def update(self, steps: Steps, recipe: Recipe, learning_rate: float, entropy_weight: float) -> Sequence[float]:
        """One step of Adam on `torch_model.ppo_loss`. Returns its `STATISTICS`."""

    def actor_weights(self) -> Tensors:
        """A copy, named as in an agent file."""

    def tensors(self) -> Tensors:
        """The weights and the optimizer's state, named as in a checkpoint."""

    def restore(self, tensors: Tensors) -> None: ...


@kernel
def _shift(logits: np.ndarray, masks: np.ndarray, shifted: np.ndarray) -> None:
    for index in range(len(logits)):
        own, mask, out, highest = row(logits, index), row(masks, index), row(shifted, index), np.float32(-np.inf)
        for choice in range(logits.shape[1]):
            out[choice] = own[choice] if mask[choice] else np.float32(-np.inf)
            highest = max(highest, out[choice])
        for choice in range(logits.shape[1]):
            out[choice] = _MASKED_LOGIT if out[choice] - highest < _MASKED_LOGIT else out[choice] - highest


@kernel
def _normalise(shifted: np.ndarray, weights: np.ndarray) -> None:
    for index in range(len(shifted)):
        logs, own, total = row(shifted, index), row(weights, index), np.float32(0)
        for choice in range(shifted.shape[1]):
            total += own[choice]
        scale, offset = np.float32(1) / total, np.log(total)
        for choice in range(shifted.shape[1]):
            own[choice] *= scale
            logs[choice] -= offset


def distribution(logits: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax over the choices where `masks` is true, and its logarithm: both float32 (N, C)."""
    _shift(logits, masks.view(np.int8), logs := np.empty_like(logits))
    _normalise(logs, probabilities := np.exp(logs))
    return probabilities, logs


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
