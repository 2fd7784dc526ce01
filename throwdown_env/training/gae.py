"""Advantages for turn-based games, in which a seat may move several times running or not for a while."""

import numpy as np

from throwdown_env.core.kernels.compiling import kernel


@kernel
def _advantages(
    movers: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    dones: np.ndarray,
    gae_lambda: float,
    advantages: np.ndarray,
) -> None:
    n_steps, n_games, n_seats = rewards.shape
    for game in range(n_games):
        for seat in range(n_seats):
            # What the seat's future is worth from here, by the lambda-return. Unknown until it moves again.
            is_known = movers[n_steps, game] == seat
            future = np.float64(values[n_steps, game])
            for step in range(n_steps - 1, -1, -1):
                if dones[step, game]:
                    is_known, future = True, np.float64(0)
                future += rewards[step, game, seat]
                if movers[step, game] == seat:
                    advantage = future - values[step, game] if is_known else 0.0
                    advantages[step, game] = advantage
                    is_known, future = True, values[step, game] + gae_lambda * advantage


def seat_advantages(
    movers: np.ndarray, values: np.ndarray, rewards: np.ndarray, dones: np.ndarray, gae_lambda: float
) -> np.ndarray:
    """Generalised advantages (T, N) along each seat's own chain of moves, without discount.

    `movers` and `values` are (T + 1, N), `rewards` (T, N, seats) and `dones` (T, N).
    A move whose sequel lies past the end of the rollout gets an advantage of zero.
    """
    advantages = np.zeros(dones.shape, np.float32)
    _advantages(movers, values, rewards, dones, gae_lambda, advantages)
    return advantages
