"""Masked PPO for turn-based games, in which each seat gets its own advantages."""

import numpy as np

from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.kernels import sampling
from throwdown_env.core.networks.feed_forward import FeedForwardNetwork
from throwdown_env.core.recipe import FeedForwardRecipe
from throwdown_env.training import loss
from throwdown_env.training.gae import seat_advantages
from throwdown_env.training.model import DivergedError, Model
from throwdown_env.training.rollouts import RolloutCollector


class SeatPPO:
    def __init__(self, model: Model, collector: RolloutCollector, recipe: FeedForwardRecipe, seed: int) -> None:
        self._model, self._collector, self._recipe = model, collector, recipe
        encoder, shape = collector.encoder, (recipe.rollout_steps + 1, recipe.n_games)
        self._features = np.empty((*shape, encoder.n_features + encoder.n_privileged), np.float32)
        self._masks = np.empty((*shape, encoder.n_choices), bool)
        self._minibatch = np.empty((min(recipe.batch_size, shape[0] * shape[1]), self._features.shape[2]), np.float32)
        self._generator, self._streams = np.random.default_rng(seed), streams(seed + 1, recipe.n_games, Purpose.AGENTS)

    def improve(self, learning_rate: float, entropy: float, magnet: FeedForwardNetwork | None) -> dict[str, float]:
        """One rollout and its updates. Returns their statistics."""
        recipe, model, targets, statistics = self._recipe, self._model, self._roll_out(magnet), []
        weights = loss.Weights(entropy, recipe.value_weight, recipe.magnet_weight)
        features, masks = (array.reshape(-1, array.shape[2]) for array in (self._features, self._masks))
        for _ in range(recipe.epochs):
            order = self._generator.permutation(len(targets.choices))
            for start in range(0, len(order), recipe.batch_size):
                rows = order[start : start + recipe.batch_size]
                outputs = model.forward(features.take(rows, 0, self._minibatch[: len(rows)], "clip"), learning=True)
                own = loss.Targets(*(array.take(rows, 0) for array in targets))
                by_logits, by_values, figures = loss.gradients(
                    *outputs, masks.take(rows, 0), own, recipe.clip_range, weights
                )
                model.descend(by_logits, by_values, learning_rate, recipe.max_grad_norm)
                statistics.append(figures)
        return dict(zip(loss.STATISTICS, np.mean(statistics, 0).tolist(), strict=True))

    def _roll_out(self, magnet: FeedForwardNetwork | None) -> loss.Targets:
        collector, n_steps, n_games = self._collector, self._recipe.rollout_steps, self._recipe.n_games
        movers, values = np.empty((n_steps + 1, n_games), np.int64), np.empty((n_steps + 1, n_games), np.float32)
        choices, chosen_logs = np.empty((n_steps, n_games), np.int64), np.empty((n_steps, n_games), np.float32)
        rewards, dones = np.empty((n_steps, n_games, collector.game.n_seats)), np.empty((n_steps, n_games), bool)
        games, n_public = np.arange(n_games), collector.encoder.n_features
        magnet_logs = np.empty((n_steps, n_games, magnet.n_choices if magnet else 0), np.float32)
        for step in range(n_steps + 1):
            collector.write_features(self._features[step])
            movers[step], self._masks[step] = collector.movers, collector.masks
            logits, values[step] = self._model.forward(self._features[step], learning=False)
            if step == n_steps:
                break
            probabilities, logs = loss.distribution(logits, collector.masks)
            if sampling.draw_weighted(probabilities, self._streams, games, choices[step]) != sampling.NONE:
                raise DivergedError
            chosen_logs[step] = logs[games, choices[step]]
            if magnet:
                magnet_logs[step] = loss.distribution(
                    magnet.logits(self._features[step, :, :n_public]), collector.masks
                )[1]
            rewards[step], dones[step] = collector.step(choices[step])
        advantages = seat_advantages(movers, values, rewards, dones, self._recipe.gae_lambda, self._recipe.gamma)
        columns = choices, chosen_logs, advantages, advantages + values[:-1], magnet_logs
        return loss.Targets._make(array.reshape(n_steps * n_games, *array.shape[2:]) for array in columns)
