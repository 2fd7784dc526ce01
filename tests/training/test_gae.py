"""GAE runs along each seat's own moves."""

import numpy as np
import pytest

from throwdown_env.training.rollouts import seat_advantages


def plain_advantage(movers, values, rewards, dones, gae_lambda, gamma, step):
    """Of one move in one game, by looking ahead."""
    if step == len(dones):
        return 0
    seat, gained = movers[step], 0
    for later in range(step, len(dones)):
        gained += rewards[later, seat]
        if dones[later]:
            return gained - values[step]
        if movers[later + 1] == seat:
            following = plain_advantage(movers, values, rewards, dones, gae_lambda, gamma, later + 1)
            return gained + gamma * (values[later + 1] + gae_lambda * following) - values[step]
    return 0


@pytest.mark.parametrize(("gae_lambda", "gamma"), [(0.0, 1.0), (0.7, 0.9), (1.0, 1.0)])
@pytest.mark.parametrize("n_seats", [1, 2, 3])
def test_against_a_plain_computation(n_seats, gae_lambda, gamma):
    rng, shape = np.random.default_rng(0), (20, 15)
    movers = np.cumsum(rng.random((21, 15)) < 0.4, 0) % n_seats
    values = rng.normal(size=movers.shape).astype(np.float32)
    rewards, dones = rng.normal(size=(*shape, n_seats)), rng.random(shape) < 0.15
    advantages = seat_advantages(movers, values, rewards, dones, gae_lambda, gamma)
    for step, game in np.ndindex(shape):
        columns = (array[:, game] for array in (movers, values, rewards, dones))
        assert advantages[step, game] == pytest.approx(plain_advantage(*columns, gae_lambda, gamma, step), abs=1e-5)


def test_a_seat_gets_the_reward_of_a_game_that_another_ends():
    movers, dones = np.array([[0], [0], [1], [2], [0]]), np.array([[False], [False], [False], [True]])
    rewards = np.zeros((4, 1, 3))
    rewards[3] = [1, -0.25, -0.75]
    advantages = seat_advantages(movers, np.zeros((5, 1), np.float32), rewards, dones, 1.0, 1.0)
    assert advantages[:, 0].tolist() == [1, 1, -0.25, -0.75]
