"""These are the settings that tuning tries for each baseline. Within a suite, each baseline gets as many tries."""

from itertools import product
from typing import Any

Settings = dict[str, Any]

# In `equilibrium`, each baseline tries six settings on `small`. The best two, and two further ones, go on to `hidden`.
_FOR_POLICY_GRADIENTS: list[Settings] = [
    {"minibatch_size": 500, "gae_lambda": 0.8, "learning_rate": rate, "epochs": epochs, **entropy}
    for rate, epochs in ((5e-3, 1), (2.5e-3, 2), (5e-3, 2))
    for entropy in ({"first_entropy": 0.3, "last_entropy": 0.03}, {"first_entropy": 0.2, "last_entropy": 0.02})
]
_FURTHER_FOR_POLICY_GRADIENTS: list[Settings] = [
    {"minibatch_size": 500, "gae_lambda": 0.8, "learning_rate": 1.5e-3},
    {"minibatch_size": 1000, "gae_lambda": 0.9, "learning_rate": 2.5e-3},
]
_SLOW_TARGET = {"target_rate": 0.02, "replay_size": 200_000}
_FOR_NFSP: list[Settings] = [
    {"anticipation": share, "q_learning_rate": rate, "average_learning_rate": rate, **_SLOW_TARGET}
    for share in (0.1, 0.25, 0.5)
    for rate in (1e-3, 3e-3)
]
_FURTHER_FOR_NFSP: list[Settings] = [
    {"target_rate": 0.1, "replay_size": 50_000},
    {"reservoir_size": 200_000, **_SLOW_TARGET},
]
FOR_EQUILIBRIUM = {
    "ppo": (_FOR_POLICY_GRADIENTS, _FURTHER_FOR_POLICY_GRADIENTS),
    "mmd": (_FOR_POLICY_GRADIENTS, _FURTHER_FOR_POLICY_GRADIENTS),
    "nfsp": (_FOR_NFSP, _FURTHER_FOR_NFSP),
}
# In `memory`, each tries the same learning rates on the smallest task of each track.
LEARNING_RATES = (5e-4, 1e-3, 2e-3, 4e-3, 8e-3)


def _grid(*choices: tuple[Settings, Settings]) -> list[Settings]:
    """List every way to take one of the two alternatives of each choice."""
    grid = []
    for alternatives in product(*choices):
        grid.append({key: value for alternative in alternatives for key, value in alternative.items()})
    return grid


def _variations(shared: Settings, *changes: Settings) -> list[Settings]:
    """List the shared settings once with each change."""
    return [shared | change for change in changes]


# In `mixing`, each first tries eight settings on `six`: all combinations of three two-way choices.
_ROLLOUT_SIZES = ({"n_games": 1000}, {"n_games": 250})
_RATES = ({"learning_rate": 1e-3}, {"learning_rate": 3e-3})
_RNAD_START = {"n_games": 250, "minibatch_size": 1000, "average_rate": 0.05}
_GRIDS_FOR_MIXING = {
    "ppo": _grid(
        ({"first_entropy": 0.4, "last_entropy": 0.15}, {"first_entropy": 0.3, "last_entropy": 0.08}),
        ({}, {"hand_in_magnet": True, "magnet_rate": 0.05}),
        _ROLLOUT_SIZES,
    ),
    "mmd": _grid(({"last_entropy": 0.02}, {"last_entropy": 0.08}), ({}, {"hand_in_magnet": True}), _ROLLOUT_SIZES),
    "nfsp": _grid(
        ({"anticipation": 0.1}, {"anticipation": 0.25}),
        ({}, {"q_learning_rate": 1e-3, "average_learning_rate": 1e-3}),
        ({}, _SLOW_TARGET),
    ),
    "rnad": _variations(
        _RNAD_START,
        *_grid(({"regularisation": 0.2}, {"regularisation": 0.5}), ({"n_anchors": 3}, {"n_anchors": 10}), _RATES),
    ),
    "psro": _grid(
        ({"n_responses": 40}, {"n_responses": 100}), ({"entropy_weight": 0.1}, {"entropy_weight": 0.3}), _RATES
    ),
}
# Then each tries eight more. They were picked a few at a time, in view of its figures so far.
_SIX_EPOCHS = {"n_games": 500, "epochs": 6, "minibatch_size": 1000, "learning_rate": 4e-3}
_FURTHER_FOR_MIXING = {
    "ppo": _variations(
        {"first_entropy": 0.3, "last_entropy": 0.15, "hand_in_magnet": True, "magnet_rate": 0.05, "n_games": 250},
        {"first_entropy": 0.4, "gae_lambda": 0.4},
        {"first_entropy": 0.25, "magnet_rate": 0.02, "learning_rate": 3e-3},
        {"magnet_rate": 0.02, "gae_lambda": 0.95},
        {"magnet_rate": 0.01, "n_games": 100, "epochs": 1, "minibatch_size": 400},
        _SIX_EPOCHS,
        _SIX_EPOCHS | {"first_entropy": 0.2, "magnet_rate": 0.08, "n_games": 1000, "learning_rate": 8e-3},
        _SIX_EPOCHS | {"first_entropy": 0.6},
        _SIX_EPOCHS | {"first_entropy": 0.35, "last_entropy": 0.18, "value_weight": 1.0},
    ),
    "mmd": _variations(
        {"last_entropy": 0.1, "hand_in_magnet": True},
        {"last_entropy": 0.08, "gae_lambda": 0.5},
        {"last_entropy": 0.08, "n_games": 250, "magnet_weight": 1.0, "magnet_rate": 0.02},
        {"last_entropy": 0.12, "n_games": 500, "minibatch_size": 500},
        {"last_entropy": 0.08, "n_games": 1000, "minibatch_size": 250, "learning_rate": 1.5e-3},
        {"epochs": 6, "learning_rate": 5e-3},
        {"first_entropy": 0.15, "epochs": 6, "learning_rate": 1e-2},
        {"first_entropy": 0.45, "n_games": 500, "epochs": 6, "learning_rate": 4e-3},
        {"epochs": 10, "learning_rate": 4e-3, "minibatch_size": 2000, "value_weight": 1.0, "gae_lambda": 0.8},
    ),
    "nfsp": _variations(
        {"anticipation": 0.5},
        {},
        {"anticipation": 0.25, "n_games": 250},
        {"n_games": 250, "exploration": 0.3},
        {"n_games": 125, "exploration": 0.3, "minibatch_size": 250},
        {"n_games": 250, "exploration": 0.3, "q_learning_rate": 6e-3, "average_learning_rate": 6e-3},
        {"n_games": 250, "exploration": 0.3, "reservoir_size": 200_000},
        {"n_games": 250, "exploration": 0.3, "q_learning_rate": 1.5e-3},
        {"anticipation": 0.8, "n_games": 250, "exploration": 0.3},
    ),
    "rnad": _variations(
        _RNAD_START | {"regularisation": 0.2, "n_anchors": 3, "learning_rate": 3e-3},
        {"learning_rate": 6e-3},
        {"minibatch_size": 250},
        {"regularisation": 0.1},
        {"trace_decay": 1.0, "largest_logit": 5.0},
        {"n_anchors": 2, "trace_decay": 0.5},
        {"largest_logit": 2.0, "largest_correction": 100.0},
        {"n_games": 100, "minibatch_size": 400, "average_rate": 0.02},
        {"n_games": 50, "minibatch_size": 400, "average_rate": 0.01, "value_weight": 3.0},
    ),
    "psro": _variations(
        {"n_responses": 100, "entropy_weight": 0.3, "learning_rate": 1e-3},
        {"entropy_weight": 0.6},
        {"learning_rate": 5e-4},
        {"epochs": 8},
        {"n_responses": 200, "n_games": 400},
        {"n_games": 200, "minibatch_size": 800, "epochs": 2},
        {"entropy_weight": 0.2, "gae_lambda": 0.5},
        {"n_games": 200, "minibatch_size": 200, "gae_lambda": 0.95},
        {"n_responses": 70, "n_games": 140},
    ),
}
FOR_MIXING = {name: grid + _FURTHER_FOR_MIXING[name] for name, grid in _GRIDS_FOR_MIXING.items()}
