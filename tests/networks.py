"""Untrained networks, which play in no particular way."""

from itertools import pairwise

import numpy as np

from throwdown_env.agents.encoders import encoder_for
from throwdown_env.agents.network import NetworkPolicy
from throwdown_env.games.presets import resolve_game


def random_network(game, seed=0):
    game, rng = resolve_game(game), np.random.default_rng(seed)
    encoder = encoder_for(game)
    layers = [
        (rng.normal(0, 0.5, (inputs, outputs)).astype(np.float32), rng.normal(0, 0.5, outputs).astype(np.float32))
        for inputs, outputs in pairwise([encoder.n_features, 8, encoder.n_choices])
    ]
    return NetworkPolicy(game, layers)
