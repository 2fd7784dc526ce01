"""GAE for turn-based games, in which a seat may move several times in a row, or not for a while."""

import numpy as np

from throwdown_env.core.kernels.compiling import kernel


@kernel
def _advantages(
    movers: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    dones: np.ndarray,
    gae_lambda: float,
    gamma: float,
    advantages: np.ndarray,
) -> None:
    n_steps, n_games, n_seats = rewards.shape
    for game in range(n_games):
        for seat in range(n_seats):
            # The seat's lambda-return from here. It is unknown where the rollout ends before the seat's next move.
            is_known = movers[n_steps, game] == seat
            future = gamma * values[n_steps, game]
            for step in range(n_steps - 1, -1, -1):
                if dones[step, game]:
                    is_known, future = True, np.float64(0)
                future += rewards[step, game, seat]
                if movers[step, game] == seat:
                    advantage = future - values[step, game] if is_known else 0.0
                    advantages[step, game] = advantage
                    is_known, future = True, gamma * (values[step, game] + gae_lambda * advantage)


def seat_advantages(
    movers: np.ndarray, values: np.ndarray, rewards: np.ndarray, dones: np.ndarray, gae_lambda: float, gamma: float
) -> np.ndarray:
    """Generalised advantages (T, N) along each seat's own moves, each of which discounts by `gamma`.

    `movers` and `values` are (T + 1, N), `rewards` (T, N, seats) and `dones` (T, N).
    A move after which the rollout ends before the seat's next move, or the game's end, gets an advantage of zero.
    """
    advantages = np.zeros(dones.shape, np.float32)
    _advantages(movers, values, rewards, dones, gae_lambda, gamma, advantages)
    return advantages
