"""Untrained networks, which play in no particular way."""

import numpy as np

from throwdown_env.core.registry import resolve_game, spec_of

# `shapes` reads only the widths of the hidden layers from these.
_WIDTHS = {"actor.0.bias": 8, "cell.bias": 4, "lstm.bias_ih": 4 * 6, "layers.0.bias": 8}


def random_network(game, network=None, seed=0):
    """By default, the game's feed-forward network."""
    game, rng = resolve_game(game), np.random.default_rng(seed)
    networks = spec_of(game).training().networks
    kind = networks[network or next(iter(networks))]
    shapes = kind(game, {name: np.zeros(width) for name, width in _WIDTHS.items()}).shapes()
    spread = 0.3 if network else 0.5
    return kind(game, {name: rng.normal(0, spread, size).astype(np.float32) for name, size in shapes.items()})
