"""This learner runs masked PPO for feed-forward networks: it collects rollouts, and feeds them to a `Model`.

It learns from every seat that it holds. Its agent can be a mean of the model's weights over the end of the budget.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.compiled_network import FeedForwardNetwork
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.kernels import sampling
from throwdown_env.core.network import Network
from throwdown_env.core.registry import spec_of
from throwdown_env.support.files import Tensors
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.training.config import Config
from throwdown_env.training.learner import AVERAGED_UPDATES_INDEX, DivergedError, Learner
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.model import LossStatistics, Model, Steps, distribution
from throwdown_env.training.rollouts import RolloutCollector, seat_advantages

_SELF_PLAY_SHARE_IN_A_MIX = 0.5


def _moved_towards(weights: Tensors, targets: Tensors, share: float) -> Tensors:
    """Return `weights` moved this share of the way to `targets`. Arrays of whole numbers take the target's value."""
    moved: Tensors = {}
    for name, target in targets.items():
        if target.dtype.kind == "f":
            # For an array without axes, NumPy's result is a scalar.
            moved[name] = np.asarray(weights[name] + (target - weights[name]) * share)
        else:
            moved[name] = target
    return moved


def _normalise(advantages: np.ndarray) -> None:
    """Give a minibatch's advantages a mean of 0 and a standard deviation of 1, in place."""
    n_steps = len(advantages)
    if n_steps > 1:
        advantages -= advantages.sum() / n_steps
        variance = advantages @ advantages / (n_steps - 1)
        advantages /= np.sqrt(variance) + 1e-8


class FeedForwardLearner(Learner):
    """This learner trains a feed-forward network with PPO.

    Beside its model and its past copies, it keeps two networks. The *average* is the agent: it has the latest weights,
    and in the last `averaged_share` of the budget their mean since that began. It also encodes the observations for
    the model. The *magnet*, if the recipe has one, follows the latest weights slowly, and the loss pulls the policy
    towards it.
    """

    def __init__(self, config: Config, seed: int) -> None:
        super().__init__(config)
        recipe = config.recipe
        self._counts = np.zeros(2, np.int64)
        self._average = self._blank_network()
        self._magnet = self._blank_network() if recipe.magnet_weight else None
        n_features = self._average.n_features
        n_choices = self._average.n_choices

        # Like those of the networks below, this is only a rough estimate of the RAM, to refuse what is far too large.
        bytes_per_step = 4 * n_features + 5 * n_choices + 8 * self._game.n_seats + 64
        refuse_unless_fits(recipe.n_games * (recipe.rollout_steps + 2) * bytes_per_step, "a rollout")
        self._collector = self._make_collector(config)
        if self._average.has_plain_layers:
            self._model = self._make_mlp(seed, config.device)
        else:
            self._model = self._make_torch_model(config.device)

        # These arrays serve every rollout. The first two have a row more, for the position in which it ends.
        n_critic_features = n_features + self._average.n_privileged
        self._features = np.empty((recipe.rollout_steps + 1, recipe.n_games, n_critic_features), np.float32)
        self._masks = np.empty((recipe.rollout_steps + 1, recipe.n_games, n_choices), bool)
        self._minibatch_features = np.empty((recipe.minibatch_size, n_critic_features), np.float32)

        self._shuffling = np.random.default_rng(seed)
        self._choice_streams = streams(seed + 1, recipe.n_games, Purpose.AGENTS)
        self._copy_weights_to(*self._kept_networks)
        self._collector.reset(seed)

    def _blank_network(self) -> FeedForwardNetwork:
        network = super()._blank_network()
        assert isinstance(network, FeedForwardNetwork)
        return network

    def _make_collector(self, config: Config) -> RolloutCollector:
        agents = [config.agent(name) for name in config.opponents]
        opponents = [make_player(agent, self._training_game) for agent in [*agents, *self._copies]]
        if not config.self_play:
            self_play_share = 0.0
        elif opponents:
            self_play_share = _SELF_PLAY_SHARE_IN_A_MIX
        else:
            self_play_share = 1.0
        recipe = self._recipe
        random_starts = (recipe.random_start_share, recipe.random_start_moves)
        return RolloutCollector(
            self._training_game, self._average, recipe.n_games, opponents, self_play_share, random_starts
        )

    def _make_mlp(self, seed: int, device: str) -> Model:
        """Make the model for plain ReLU layers: in NumPy on the CPU, and else in torch, from the same first weights."""
        recipe = self._recipe
        network = self._average
        actor = [network.n_features, *recipe.hidden, network.n_choices]
        critic = [network.n_features + network.n_privileged, *recipe.critic, 1]

        most_rows = max(recipe.n_games, recipe.minibatch_size)
        n_bytes = 0
        for n_inputs, n_outputs in [*pairwise(actor), *pairwise(critic)]:
            n_bytes += n_outputs * (64 * n_inputs + 8 * most_rows)  # for copies of the weights, and for activations
        refuse_unless_fits(n_bytes, "the network")

        in_numpy = Mlp(actor, critic, seed)
        if device == "cpu":
            return in_numpy
        from throwdown_env.training.torch_model import TorchMlp

        in_torch = TorchMlp(actor, critic, device)
        in_torch.restore(in_numpy.tensors())
        return in_torch

    def _make_torch_model(self, device: str) -> Model:
        """Make the model for a user's own network, or for the torch module of the game's spec."""
        from throwdown_env.training.torch_model import OwnModel, TorchModel

        if self._code:
            return OwnModel(self._code, self._game, device)
        recipe = self._recipe
        most_rows = max(recipe.n_games, recipe.minibatch_size)
        widths = [*recipe.hidden, *recipe.critic]
        n_bytes = 32 * sum(widths) * (max(widths) + most_rows)
        refuse_unless_fits(n_bytes, "the network")
        return TorchModel(spec_of(self._game).torch_module(self._game, recipe), device)

    def _update(self, progress: float, learning_rate: float, entropy_weight: float) -> LossStatistics:
        rollout = self._collect_rollout()
        statistics = []
        for minibatch in self._minibatches(rollout):
            statistics.append(self._model.update(minibatch, self._recipe, learning_rate, entropy_weight))
        self._move_average_and_magnet(progress)
        return LossStatistics._make(np.mean(statistics, 0).tolist())

    def _collect_rollout(self) -> Steps:
        """Play the recipe's `rollout_steps` in each game, and work out the advantages."""
        collector = self._collector
        n_steps = self._recipe.rollout_steps
        n_games = self._recipe.n_games
        n_magnet_choices = self._magnet.n_choices if self._magnet else 0
        movers = np.empty((n_steps + 1, n_games), np.int64)
        values = np.empty((n_steps + 1, n_games), np.float32)
        choices = np.empty((n_steps, n_games), np.int64)
        chosen_log_probabilities = np.empty((n_steps, n_games), np.float32)
        magnet_log_probabilities = np.empty((n_steps, n_games, n_magnet_choices), np.float32)
        rewards = np.empty((n_steps, n_games, self._training_game.n_seats))
        dones = np.empty((n_steps, n_games), bool)
        games = np.arange(n_games)

        for step in range(n_steps + 1):
            features = self._features[step]
            collector.write_features(features)
            movers[step] = collector.movers
            self._masks[step] = collector.masks
            logits, values[step] = self._model.forward(features)
            if step == n_steps:  # The last position only gives the values to bootstrap from.
                break

            probabilities, log_probabilities = distribution(logits, collector.masks)
            failed_game = sampling.draw_weighted(probabilities, self._choice_streams, games, choices[step])
            if failed_game != sampling.NONE:
                raise DivergedError
            chosen_log_probabilities[step] = log_probabilities[games, choices[step]]
            if self._magnet:
                magnet_logits = self._magnet.logits(features[:, : self._magnet.n_features])
                _, magnet_log_probabilities[step] = distribution(magnet_logits, collector.masks)
            rewards[step], dones[step] = collector.step(choices[step])

        advantages = seat_advantages(movers, values, rewards, dones, self._recipe.gae_lambda, self._recipe.gamma)
        by_step_and_game = Steps(
            features=self._features[:-1],
            masks=self._masks[:-1],
            choices=choices,
            log_probabilities=chosen_log_probabilities,
            advantages=advantages,
            returns=advantages + values[:-1],
            magnet_log_probabilities=magnet_log_probabilities,
        )
        return Steps._make(array.reshape(n_steps * n_games, *array.shape[2:]) for array in by_step_and_game)

    def _minibatches(self, rollout: Steps) -> Iterator[Steps]:
        """Yield the rollout's steps in a new random order for each epoch, with their advantages normalised."""
        minibatch_size = self._recipe.minibatch_size
        for _ in range(self._recipe.epochs):
            order = self._shuffling.permutation(len(rollout.choices))
            for start in range(0, len(order), minibatch_size):
                rows = order[start : start + minibatch_size]
                room = self._minibatch_features[: len(rows)]
                minibatch = Steps(
                    # In its default mode, `take` would write to a buffer of its own first.
                    features=rollout.features.take(rows, 0, out=room, mode="clip"),
                    masks=rollout.masks.take(rows, 0),
                    choices=rollout.choices.take(rows, 0),
                    log_probabilities=rollout.log_probabilities.take(rows, 0),
                    advantages=rollout.advantages.take(rows, 0),
                    returns=rollout.returns.take(rows, 0),
                    magnet_log_probabilities=rollout.magnet_log_probabilities.take(rows, 0),
                )
                _normalise(minibatch.advantages)
                yield minibatch

    def _move_average_and_magnet(self, progress: float) -> None:
        is_averaging = progress > 1 - self._recipe.averaged_share
        n_averaged = int(self._counts[AVERAGED_UPDATES_INDEX]) + 1 if is_averaging else 1  # A mean of 1 is the latest.
        self._counts[AVERAGED_UPDATES_INDEX] = n_averaged
        latest = self._actor_weights()
        self._average.weights = _moved_towards(self._average.weights, latest, 1 / n_averaged)
        if self._magnet:
            self._magnet.weights = _moved_towards(self._magnet.weights, latest, self._recipe.magnet_rate)

    def policy(self) -> Network:
        weights = {name: array.copy() for name, array in self._average.weights.items()}
        return self._make_network(self._game, weights)

    @property
    def _kept_networks(self) -> list[Network]:
        networks: list[Network] = [self._average, *self._copies]
        if self._magnet:
            networks.append(self._magnet)
        return networks

    def _kept_weights(self) -> Tensors:
        weights: Tensors = {}
        for network_number, network in enumerate(self._kept_networks):
            for array_number, array in enumerate(network.weights.values()):
                weights[f"network.{network_number}.{array_number}"] = array
        return weights

    def _actor_weights(self) -> Tensors:
        return self._model.actor_weights()

    def _model_tensors(self) -> Tensors:
        return self._model.tensors()

    def _restore_model(self, tensors: Tensors) -> None:
        self._model.restore(tensors)
