"""The learner of feed-forward networks. It learns from every seat that it holds, and can average its weights."""

from itertools import pairwise
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.networks.feed_forward import FeedForwardNetwork
from throwdown_env.core.networks.network import Network
from throwdown_env.core.recipe import FeedForwardRecipe
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.support.tensor_file import Tensors
from throwdown_env.training.learner import Learner
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.model import Model
from throwdown_env.training.plan import Plan
from throwdown_env.training.ppo import SeatPPO
from throwdown_env.training.rollouts import RolloutCollector

_SELF_PLAY_SHARE_IN_A_MIX = 0.5


def _towards(weights: Tensors, latest: Tensors, share: float) -> Tensors:
    return {
        name: np.asarray(weights[name] + (array - weights[name]) * share) if array.dtype.kind == "f" else array
        for name, array in latest.items()
    }


class FeedForwardLearner(Learner):
    _recipe: FeedForwardRecipe

    def __init__(self, plan: Plan, seed: int, device: str) -> None:
        assert isinstance(plan.recipe, FeedForwardRecipe)
        recipe = plan.recipe
        super().__init__(plan)
        network: Any = self._network
        self._average: FeedForwardNetwork = network(self._game, {})
        self._counts = np.zeros(2, np.int64)
        self._magnet = network(self._game, {}) if recipe.magnet_weight else None
        step_bytes = 4 * self._average.n_features + 5 * self._average.n_choices + 8 * self._game.n_seats + 64
        refuse_unless_fits(recipe.n_games * (recipe.rollout_steps + 2) * step_bytes, "a rollout")
        opponents = [
            make_player(each, self._training_game) for each in (*map(plan.agent, plan.opponents), *self._copies)
        ]
        share = (_SELF_PLAY_SHARE_IN_A_MIX if opponents else 1.0) if plan.self_play else 0.0
        starts = recipe.random_start_share, recipe.random_start_moves
        collector = RolloutCollector(self._training_game, self._average, recipe.n_games, opponents, share, starts)
        self._model = self._make_mlp(seed, device) if self._average.is_layers else self._make_module(device)
        self._ppo = SeatPPO(self._model, collector, recipe, seed)
        self._copy_weights_to(*self._networks)
        collector.reset(seed)

    def _make_module(self, device: str) -> Model:
        from throwdown_env.training.torch_model import OwnModel, TorchModel

        if self._code:
            return OwnModel(self._code, self._game, device)
        recipe = self._recipe
        n_rows = max(recipe.n_games, min(recipe.batch_size, recipe.n_games * recipe.rollout_steps))
        widths = *recipe.hidden, *recipe.critic
        refuse_unless_fits(sum(32 * width * (max(widths) + n_rows) for width in widths), "the network")
        return TorchModel(self._average.torch_module(recipe.hidden, recipe.critic), device)

    def _make_mlp(self, seed: int, device: str) -> Model:
        recipe, encoder = self._recipe, self._average
        actor = encoder.n_features, *recipe.hidden, encoder.n_choices
        critic = encoder.n_features + encoder.n_privileged, *recipe.critic, 1
        n_rows = max(recipe.n_games, min(recipe.batch_size, recipe.n_games * recipe.rollout_steps))
        layers = [*pairwise(actor), *pairwise(critic)]
        refuse_unless_fits(sum(width * (64 * before + 8 * n_rows) for before, width in layers), "the network")
        model = Mlp(actor, critic, seed)
        if device == "cpu":
            return model
        from throwdown_env.training.torch_model import TorchMlp

        moved = TorchMlp(actor, critic, device)
        moved.restore(model.tensors())
        return moved

    @property
    def _networks(self) -> list[Network]:
        return [self._average, *self._copies, *filter(None, [self._magnet])]

    def _actor_weights(self) -> Tensors:
        return self._model.actor_weights()

    def _model_tensors(self) -> Tensors:
        return self._model.tensors()

    def _restore_model(self, tensors: Tensors) -> None:
        self._model.restore(tensors)

    def _update(self, progress: float) -> dict[str, float]:
        statistics = self._ppo.improve(*self._recipe.rates(progress), self._magnet)
        self._counts[1] = n_averaged = int(self._counts[1]) + 1 if progress > 1 - self._recipe.averaged_share else 1
        latest = self._actor_weights()
        self._average.weights = _towards(self._average.weights, latest, 1 / n_averaged)
        if self._magnet:
            self._magnet.weights = _towards(self._magnet.weights, latest, self._recipe.magnet_rate)
        return statistics

    def policy(self) -> Network:
        return self._network(self._game, {name: array.copy() for name, array in self._average.weights.items()})

    def _own_arrays(self) -> Tensors:
        return {
            f"network.{index}.{place}": array
            for index, network in enumerate(self._networks)
            for place, array in enumerate(network.weights.values())
        }
