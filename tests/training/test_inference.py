"""An agent file plays with NumPy as its network did with torch."""

import numpy as np
import pytest
import torch

import throwdown_env as td
from tests.playing import random_actions
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.plan import make_plan
from throwdown_env.training.run import make_learner


def open_to_the_network(game, observations, masks):
    """Every legal action, except that an offer goes lower piece first."""
    allowed = masks.astype(bool)
    if game.startswith("memory"):
        return allowed
    parts = td.unflatten(observations, game)
    for row, (hand, phase, offer) in enumerate(
        zip(parts["hand"].argmax(2), parts["phase"], parts["offer"], strict=True)
    ):
        held = np.flatnonzero(allowed[row, :-2])
        if phase[1]:
            allowed[row, held] = [(hand[held] >= hand[slot]).sum() > 1 for slot in held]
        elif phase[2] and hand[held].max() >= offer[0].argmax():
            allowed[row, held] = hand[held] >= offer[0].argmax()
    return allowed


@pytest.mark.parametrize(
    "game", ["pairing-hidden:shuffle=true", "pairing:hands=1 2 2/3 2 2", "memory", "memory:n_players=3,reward=win"]
)
def test_numpy_agrees_with_torch(game, tmp_path):
    learner, rng = make_learner(make_plan(resolve_game(game), seed=0)), np.random.default_rng(0)
    network = learner._model.policy
    torch.nn.init.normal_(network.action_net.weight, std=0.5)  # A new network is too near to uniform to tell.
    learner.improve(0.0)
    save_agent_file(tmp_path / "agent.safetensors", learner.policy(), 0, 0)
    agent, batch = td.make_agent(tmp_path / "agent.safetensors", game), td.make_batch(game, 50, seed=0)
    for _ in range(30):
        features, choices = learner.policy().encode(batch.observation)
        belongs = choices[:, :, None] == np.arange(network.action_space.n)
        assert (belongs.any(2) == open_to_the_network(game, batch.observation, batch.action_mask)).all()
        with torch.no_grad():
            expected = network.log_probabilities(torch.tensor(features), torch.tensor(belongs.any(1))).exp().numpy()
        by_choice = np.einsum("na,nac->nc", agent.probabilities(batch.observation, batch.action_mask), belongs)
        np.testing.assert_allclose(by_choice, expected, atol=1e-5)
        batch.step(random_actions(batch.action_mask, rng))
