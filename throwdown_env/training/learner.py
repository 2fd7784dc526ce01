"""A learner: PPO, its opponents, its past copies and its averaged weights, as one thing that can be saved."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_file import Trained
from throwdown_env.agents.encoders import encoder_for
from throwdown_env.agents.encoders.base import Encoder
from throwdown_env.agents.network import Layers, NetworkPolicy
from throwdown_env.engine.table import refuse_unless_fits
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.tensor_file import Tensors
from throwdown_env.training.arena import Arena
from throwdown_env.training.plan import Plan
from throwdown_env.training.ppo import SeatPPO
from throwdown_env.training.recipes import Recipe

_SELF_PLAY_SHARE_IN_A_MIX = 0.5
ROLLOUTS_BETWEEN_COPIES = 25


class Learner(Protocol):
    def improve(self, progress: float) -> int:
        """Learn a little, with `progress` of the budget spent. Returns the steps taken."""

    def policy(self) -> Trained: ...
    def statistics(self) -> dict[str, float]: ...
    def tensors(self) -> Tensors: ...
    def restore(self, tensors: Tensors) -> None: ...


def training_game(game: Game, recipe: Recipe) -> Game:
    if isinstance(game, Memory) and recipe.stall_limit and game.reward == "margin":
        return replace(game, stall_limit=recipe.stall_limit * game.n_seats // 2)
    return game


def torch_tensors(policy: Any) -> Tensors:
    """An SB3 policy's weights and the state of its optimizer."""
    tensors = {f"weights.{name}": value.numpy() for name, value in policy.state_dict().items()}
    for index, moments in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value.numpy() for name, value in moments.items()}
    return tensors


def restore_torch(policy: Any, tensors: Tensors) -> None:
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


def ppo_statistics(model: Any) -> dict[str, float]:
    logged = model.logger.name_to_value
    return {
        "entropy": -float(logged["train/entropy_loss"]),
        "value_loss": float(logged["train/value_loss"]),
        "approx_kl": float(logged["train/approx_kl"]),
        "learning_rate": float(logged["train/learning_rate"]),
    }


class FeedForwardLearner:
    def __init__(self, plan: Plan, seed: int) -> None:
        self._recipe = recipe = plan.recipe
        self._game = game = plan.game.in_view({"history": False})  # The encoders do not read it.
        encoder = encoder_for(game)
        # SB3 holds the rollout twice while it flattens it.
        refuse_unless_fits(recipe.n_games * recipe.rollout_steps * encoder.n_features * 8, "a rollout")
        game = training_game(game, recipe)
        opponents = [make_player(name, game) for name in plan.opponents]
        self._copies = [NetworkPolicy(self._game, _blank(encoder)) for _ in range(plan.past_copies)]
        opponents += [make_player(copy, game) for copy in self._copies]
        share = (_SELF_PLAY_SHARE_IN_A_MIX if opponents else 1.0) if plan.self_play else 0.0
        self._model = SeatPPO(Arena(game, encoder, recipe.n_games, opponents, share, seed), recipe, seed)
        self._average = self._model.policy.actor_layers()
        for copy in self._copies:
            copy.layers = self._model.policy.actor_layers()
        self._n_rollouts = self._n_averaged = 0

    def improve(self, progress: float) -> int:
        steps = self._model.improve(*self._recipe.rates(progress))
        self._n_rollouts += 1
        layers = self._model.policy.actor_layers()
        turn, rest = divmod(self._n_rollouts, ROLLOUTS_BETWEEN_COPIES)
        if self._copies and not rest:
            self._copies[turn % len(self._copies)].layers = layers
        self._n_averaged = self._n_averaged + 1 if progress > 1 - self._recipe.averaged_share else 1
        for mean, latest in zip(_arrays(self._average), _arrays(layers), strict=True):
            mean += (latest - mean) / self._n_averaged
        return steps

    def policy(self) -> NetworkPolicy:
        return NetworkPolicy(self._game, [(weights.copy(), bias.copy()) for weights, bias in self._average])

    def statistics(self) -> dict[str, float]:
        return ppo_statistics(self._model)

    def _own_arrays(self) -> Tensors:
        networks = [self._average, *(copy.layers for copy in self._copies)]
        return {
            f"network.{index}.{place}": array
            for index, layers in enumerate(networks)
            for place, array in enumerate(_arrays(layers))
        }

    def tensors(self) -> Tensors:
        counts = np.array([self._n_rollouts, self._n_averaged])
        return torch_tensors(self._model.policy) | self._own_arrays() | {"counts": counts}

    def restore(self, tensors: Tensors) -> None:
        restore_torch(self._model.policy, tensors)
        for name, array in self._own_arrays().items():
            array[:] = tensors[name]
        self._n_rollouts, self._n_averaged = tensors["counts"].tolist()


def _arrays(layers: Layers) -> list[np.ndarray]:
    return [array for layer in layers for array in layer]


def _blank(encoder: Encoder) -> Layers:
    """A network that chooses uniformly, for a past copy until there is a past."""
    return [
        (
            np.zeros((encoder.n_features, encoder.n_choices), np.float32),
            np.zeros(encoder.n_choices, np.float32),
        )
    ]
