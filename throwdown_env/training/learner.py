"""A learner: PPO, its opponents and its past copies, as one thing that can be saved."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from throwdown_env.core.networks.network import Network
from throwdown_env.support.tensor_file import Tensors
from throwdown_env.training.plan import Plan

ROLLOUTS_BETWEEN_COPIES = 25


class Learner(ABC):
    """A subclass makes `_model`, an SB3 algorithm, and then calls `_copy_weights_to` for its copies."""

    _model: Any

    def __init__(self, plan: Plan, network: type[Network]) -> None:
        self._game, self._network = plan.game.without_history, network  # A network must not be shown the past.
        self._training_game = self._game.with_stall_limit(plan.recipe.stall_limit)
        self._copies = [network(self._game, {}) for _ in range(plan.past_copies)]
        self._counts = np.zeros(1, np.int64)  # the rollouts so far, and then what a subclass counts

    @abstractmethod
    def _actor_weights(self) -> Tensors:
        """A copy of the latest ones, named as in an agent file."""

    @abstractmethod
    def _update(self, progress: float) -> None:
        """Collect one rollout, and learn from it."""

    @abstractmethod
    def _own_arrays(self) -> Tensors:
        """The weights that it keeps apart from the model, named as in a checkpoint."""

    def _copy_weights_to(self, *networks: Network) -> None:
        for network in networks:
            network.weights = self._actor_weights()

    def improve(self, progress: float) -> int:
        """Learn from one rollout, with `progress` of the budget spent. Returns the steps taken."""
        self._update(progress)
        self._counts[0] += 1
        turn, rest = divmod(int(self._counts[0]), ROLLOUTS_BETWEEN_COPIES)
        if self._copies and not rest:
            self._copy_weights_to(self._copies[turn % len(self._copies)])
        return self._model.n_steps * self._model.n_envs

    def policy(self) -> Network:
        return self._network(self._game, self._actor_weights())

    def statistics(self) -> dict[str, float]:
        logged = self._model.logger.name_to_value
        others = {name: float(logged[f"train/{name}"]) for name in ("value_loss", "approx_kl", "learning_rate")}
        return {"entropy": -float(logged["train/entropy_loss"]), **others}

    def tensors(self) -> Tensors:
        policy = self._model.policy
        tensors = {f"weights.{name}": value.numpy() for name, value in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value.numpy() for name, value in moments.items()}
        return tensors | self._own_arrays() | {"counts": self._counts}

    def restore(self, tensors: Tensors) -> None:
        policy = self._model.policy
        weights, optimizer = {}, policy.optimizer.state_dict()
        for key, array in tensors.items():
            group, _, name = key.partition(".")
            if group == "weights":
                weights[name] = torch.tensor(array)
            elif group == "optimizer":
                index, _, name = name.partition(".")
                optimizer["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        policy.load_state_dict(weights)
        policy.optimizer.load_state_dict(optimizer)
        for name, array in (self._own_arrays() | {"counts": self._counts}).items():
            array[:] = tensors[name]
