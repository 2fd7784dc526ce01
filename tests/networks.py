"""Untrained networks, which play in no particular way."""

from itertools import pairwise

import numpy as np

from throwdown_env.agents.encoders import encoder_for
from throwdown_env.agents.network import NetworkPolicy
from throwdown_env.agents.recurrent import NETWORKS
from throwdown_env.games.presets import resolve_game


def random_network(game, seed=0):
    game, rng = resolve_game(game), np.random.default_rng(seed)
    encoder = encoder_for(game)
    layers = [
        (rng.normal(0, 0.5, (inputs, outputs)).astype(np.float32), rng.normal(0, 0.5, outputs).astype(np.float32))
        for inputs, outputs in pairwise([encoder.n_features, 8, encoder.n_choices])
    ]
    return NetworkPolicy(game, layers)


def random_recurrent_network(game, network, seed=0):
    game, rng = resolve_game(game), np.random.default_rng(seed)
    widths = {"actor.0.bias": np.zeros(8), "cell.bias": np.zeros(4), "lstm.bias_ih": np.zeros(4 * 6)}
    shapes = NETWORKS[network](game, widths).shapes()
    return NETWORKS[network](game, {name: rng.normal(0, 0.3, size).astype(np.float32) for name, size in shapes.items()})
