"""The short path of `act` for one observation gives what the path for a batch gives."""

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import random_actions


@pytest.mark.parametrize(
    ("game", "name"),
    [("pairing-open", name) for name in ("thrifty", "ppo", "optimal")]
    + [("memory", name) for name in ("greedy", "forgetful", "ppo", "optimal")],
)
def test_one_at_a_time_it_draws_the_actions_of_a_batch(game, name):
    alone, together = td.make_agent(name, game, seed=1), td.make_agent(name, game, seed=1)
    batch, rng = td.make_batch(game, 20, seed=0), np.random.default_rng(0)
    for _ in range(26):
        observations, masks = batch.observe(**alone.view)["observation"].astype(np.float32), batch.action_mask.copy()
        masks[np.arange(20), random_actions(masks, rng)] = masks.sum(1) == 1  # narrower than the game's
        assert list(map(alone.act, observations, masks)) == together.act(observations, masks).tolist()
        rows = list(map(alone.probabilities, observations, masks))
        assert np.allclose(rows, together.probabilities(observations, masks), atol=1e-4)
        batch.step(random_actions(masks, rng))


@pytest.mark.parametrize("name", ["random", "max"])
def test_an_array_with_gaps_is_read_by_its_strides(name):
    env, agent = td.make("pairing"), td.make_agent(name, "pairing")
    env.reset(seed=0)
    observation, mask = env.observe("player_0")["observation"], np.eye(7, dtype=np.int8)[4]
    assert agent.act(observation.repeat(2)[::2], mask) == agent.act(observation, mask.repeat(2)[::2]) == 4


def test_a_recurrent_agent_plays_one_game_as_it_plays_a_batch_of_one():
    alone, batched = (td.make_agent("ppo", "memory-no-recall", seed=0) for _ in range(2))
    batch = td.make_batch("memory-no-recall", 1, seed=0)
    for step in range(60):
        observations, masks = batch.observe().values()
        action = alone.act(observations[0].astype(np.float32), masks[0])
        assert action == batched.act(observations, masks)[0]
        batch.step([action])
        if step == 30:
            alone.reset()
            batched.reset()
