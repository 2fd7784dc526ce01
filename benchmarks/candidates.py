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


# In `mixing`, each tries eight settings on `six`: both alternatives of three choices.
_ROLLOUT_SIZES = ({"n_games": 1000}, {"n_games": 250})
_RATES = ({"learning_rate": 1e-3}, {"learning_rate": 3e-3})
FOR_MIXING = {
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
    "rnad": _grid(({"regularisation": 0.2}, {"regularisation": 0.5}), ({"n_anchors": 3}, {"n_anchors": 10}), _RATES),
    "psro": _grid(
        ({"n_responses": 40}, {"n_responses": 100}), ({"entropy_weight": 0.1}, {"entropy_weight": 0.3}), _RATES
    ),
}
