"""Masked PPO for feed-forward networks. It learns from every seat that it holds, and can average its weights."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.kernels import sampling
from throwdown_env.core.network import FeedForwardNetwork, Network
from throwdown_env.core.registry import spec_of
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.training.config import Config
from throwdown_env.training.learner import STATISTICS, DivergedError, Learner, Model, Steps, distribution
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.rollouts import RolloutCollector, seat_advantages

_SELF_PLAY_SHARE_IN_A_MIX = 0.5


def _towards(weights: Tensors, latest: Tensors, share: float) -> Tensors:
    return {
        name: np.asarray(weights[name] + (array - weights[name]) * share) if array.dtype.kind == "f" else array
        for name, array in latest.items()
    }


class FeedForwardLearner(Learner):
    def __init__(self, config: Config, seed: int) -> None:
        recipe, device = config.recipe, config.device
        super().__init__(config)
        network: Any = self._network
        self._average: FeedForwardNetwork = network(self._game, {})
        self._counts = np.zeros(2, np.int64)
        self._magnet = network(self._game, {}) if recipe.magnet_weight else None
        step_bytes = 4 * self._average.n_features + 5 * self._average.n_choices + 8 * self._game.n_seats + 64
        refuse_unless_fits(recipe.n_games * (recipe.rollout_steps + 2) * step_bytes, "a rollout")
        opponents = [
            make_player(each, self._training_game) for each in (*map(config.agent, config.opponents), *self._copies)
        ]
        share = (_SELF_PLAY_SHARE_IN_A_MIX if opponents else 1.0) if config.self_play else 0.0
        starts = recipe.random_start_share, recipe.random_start_moves
        self._collector = RolloutCollector(self._training_game, self._average, recipe.n_games, opponents, share, starts)
        self._model = self._make_mlp(seed, device) if self._average.is_layers else self._make_module(device)
        encoder, shape = self._average, (recipe.rollout_steps + 1, recipe.n_games)
        self._features = np.empty((*shape, encoder.n_features + encoder.n_privileged), np.float32)
        self._masks = np.empty((*shape, encoder.n_choices), bool)
        self._minibatch = np.empty((recipe.minibatch_size, self._features.shape[2]), np.float32)
        self._generator, self._streams = np.random.default_rng(seed), streams(seed + 1, recipe.n_games, Purpose.AGENTS)
        self._copy_weights_to(*self._networks)
        self._collector.reset(seed)

    def _make_module(self, device: str) -> Model:
        from throwdown_env.training.torch_model import OwnModel, TorchModel

        if self._code:
            return OwnModel(self._code, self._game, device)
        recipe = self._recipe
        n_rows = max(recipe.n_games, recipe.minibatch_size)
        widths = *recipe.hidden, *recipe.critic
        refuse_unless_fits(sum(32 * width * (max(widths) + n_rows) for width in widths), "the network")
        return TorchModel(spec_of(self._game).torch_module(self._game, recipe), device)

    def _make_mlp(self, seed: int, device: str) -> Model:
        recipe, encoder = self._recipe, self._average
        actor = encoder.n_features, *recipe.hidden, encoder.n_choices
        critic = encoder.n_features + encoder.n_privileged, *recipe.critic, 1
        n_rows = max(recipe.n_games, recipe.minibatch_size)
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

    def _roll_out(self) -> Steps:
        magnet = self._magnet
        collector, n_steps, n_games = self._collector, self._recipe.rollout_steps, self._recipe.n_games
        movers, values = np.empty((n_steps + 1, n_games), np.int64), np.empty((n_steps + 1, n_games), np.float32)
        choices, chosen_logs = np.empty((n_steps, n_games), np.int64), np.empty((n_steps, n_games), np.float32)
        rewards, dones = np.empty((n_steps, n_games, collector.game.n_seats)), np.empty((n_steps, n_games), bool)
        games, n_public = np.arange(n_games), collector.encoder.n_features
        magnet_logs = np.empty((n_steps, n_games, magnet.n_choices if magnet else 0), np.float32)
        for step in range(n_steps + 1):
            collector.write_features(self._features[step])
            movers[step], self._masks[step] = collector.movers, collector.masks
            logits, values[step] = self._model.forward(self._features[step])
            if step == n_steps:
                break
            probabilities, logs = distribution(logits, collector.masks)
            if sampling.draw_weighted(probabilities, self._streams, games, choices[step]) != sampling.NONE:
                raise DivergedError
            chosen_logs[step] = logs[games, choices[step]]
            if magnet:
                magnet_logs[step] = distribution(magnet.logits(self._features[step, :, :n_public]), collector.masks)[1]
            rewards[step], dones[step] = collector.step(choices[step])
        advantages = seat_advantages(movers, values, rewards, dones, self._recipe.gae_lambda, self._recipe.gamma)
        columns = (
            self._features[:-1],
            self._masks[:-1],
            choices,
            chosen_logs,
            advantages,
            advantages + values[:-1],
            magnet_logs,
        )
        return Steps._make(array.reshape(n_steps * n_games, *array.shape[2:]) for array in columns)

    def _minibatches(self, rollout: Steps) -> Iterator[Steps]:
        """With their advantages normalised."""
        for _ in range(self._recipe.epochs):
            order = self._generator.permutation(len(rollout.choices))
            for start in range(0, len(order), self._recipe.batch_size):
                rows = order[start : start + self._recipe.batch_size]
                features = rollout.features.take(rows, 0, self._minibatch[: len(rows)], "clip")
                steps = Steps(features, *(array.take(rows, 0) for array in rollout[1:]))
                if len(advantages := steps.advantages) > 1:
                    advantages -= advantages.sum() / len(rows)
                    advantages /= np.sqrt(advantages @ advantages / (len(rows) - 1)) + 1e-8
                yield steps

    def _update(self, progress: float) -> dict[str, float]:
        rates = self._recipe.rates(progress)
        statistics = [self._model.update(steps, self._recipe, *rates) for steps in self._minibatches(self._roll_out())]
        self._counts[1] = n_averaged = int(self._counts[1]) + 1 if progress > 1 - self._recipe.averaged_share else 1
        latest = self._actor_weights()
        self._average.weights = _towards(self._average.weights, latest, 1 / n_averaged)
        if self._magnet:
            self._magnet.weights = _towards(self._magnet.weights, latest, self._recipe.magnet_rate)
        return dict(zip(STATISTICS, np.mean(statistics, 0).tolist(), strict=True))

    def policy(self) -> Network:
        return self._network(self._game, {name: array.copy() for name, array in self._average.weights.items()})

    def _own_arrays(self) -> Tensors:
        return {
            f"network.{index}.{place}": array
            for index, network in enumerate(self._networks)
            for place, array in enumerate(network.weights.values())
        }
