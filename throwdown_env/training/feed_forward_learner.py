"""The learner of feed-forward networks. It learns from every seat that it holds, and can average its weights."""

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.networks.feed_forward import FeedForwardNetwork
from throwdown_env.core.networks.network import Network
from throwdown_env.core.recipe import FeedForwardRecipe
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.support.tensor_file import Tensors
from throwdown_env.training.learner import Learner
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.plan import Plan
from throwdown_env.training.ppo import SeatPPO
from throwdown_env.training.rollouts import RolloutCollector

_SELF_PLAY_SHARE_IN_A_MIX = 0.5


class FeedForwardLearner(Learner):
    _recipe: FeedForwardRecipe

    def __init__(self, plan: Plan, seed: int) -> None:
        assert isinstance(plan.recipe, FeedForwardRecipe)
        recipe = plan.recipe
        network = next(each for each in plan.game.part("networks").values() if issubclass(each, FeedForwardNetwork))
        super().__init__(plan, network)
        self._average, self._counts = network(self._game, {}), np.zeros(2, np.int64)
        refuse_unless_fits(recipe.n_games * (recipe.rollout_steps + 2) * self._average.n_features * 4, "a rollout")
        opponents = [make_player(each, self._training_game) for each in (*plan.opponents, *self._copies)]
        share = (_SELF_PLAY_SHARE_IN_A_MIX if opponents else 1.0) if plan.self_play else 0.0
        collector = RolloutCollector(self._training_game, self._average, recipe.n_games, opponents, share)
        n_features, n_privileged = self._average.n_features, self._average.n_privileged
        actor = n_features, *recipe.hidden, self._average.n_choices
        self._model = Mlp(actor, (n_features + n_privileged, *recipe.critic, 1), seed)
        self._ppo = SeatPPO(self._model, collector, recipe, seed)
        self._copy_weights_to(self._average, *self._copies)
        collector.reset(seed)

    def _actor_weights(self) -> Tensors:
        return self._model.actor_weights()

    def _model_tensors(self) -> Tensors:
        return self._model.tensors()

    def _restore_model(self, tensors: Tensors) -> None:
        self._model.restore(tensors)

    def _update(self, progress: float) -> dict[str, float]:
        statistics = self._ppo.improve(*self._recipe.rates(progress))
        self._counts[1] = n_averaged = int(self._counts[1]) + 1 if progress > 1 - self._recipe.averaged_share else 1
        for name, latest in self._actor_weights().items():
            self._average.weights[name] += (latest - self._average.weights[name]) / n_averaged
        return statistics

    def policy(self) -> Network:
        return self._network(self._game, {name: array.copy() for name, array in self._average.weights.items()})

    def _own_arrays(self) -> Tensors:
        return {
            f"network.{index}.{place}": array
            for index, network in enumerate([self._average, *self._copies])
            for place, array in enumerate(network.weights.values())
        }
