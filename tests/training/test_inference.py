"""An agent file plays as its network did in training."""

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import random_actions
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config
from throwdown_env.training.learner import distribution
from throwdown_env.training.loop import make_learner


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
def test_the_agent_file_agrees_with_the_model(game, tmp_path):
    learner, rng = make_learner(make_config(resolve_game(game), seed=0)), np.random.default_rng(0)
    model = learner._model
    last = model.tensors()["weights.action_net.weight"]
    last[:] = rng.normal(0, 0.5, last.shape)  # A new network is too near to uniform to tell.
    learner.improve(0.0)
    save_agent_file(tmp_path / "agent.safetensors", learner.policy(), 0, 0)
    agent, batch = td.make_agent(tmp_path / "agent.safetensors", game), td.make_batch(game, 50, seed=0)
    for _ in range(30):
        features, choices = learner.policy().encode(batch.observation, batch.action_mask)
        belongs = choices[:, :, None] == np.arange(len(last))
        assert (belongs.any(2) == open_to_the_network(game, batch.observation, batch.action_mask)).all()
        padded = np.pad(features, [(0, 0), (0, learner.policy().n_privileged)])
        expected, _ = distribution(model.forward(padded)[0], belongs.any(1))
        by_choice = np.einsum("na,nac->nc", agent.probabilities(batch.observation, batch.action_mask), belongs)
        np.testing.assert_allclose(by_choice, expected, atol=1e-5)
        batch.step(random_actions(batch.action_mask, rng))
