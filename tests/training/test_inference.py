"""An agent file plays as its network did in training."""

import numpy as np
import pytest
import torch

import throwdown_env as td
from tests.playing import random_actions
from throwdown_env.agents.agent_file import load_agent_file, networks_of, save_agent_file
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import make_learner
from throwdown_env.training.model import distribution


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


GAMES = [
    "pairing:n_pieces=3,deck_size=4",
    "matchup:n_pieces=3,reward=win",
    "memory-no-recall:n_rows=2,n_cols=4,n_players=3",
    "memory-solo-no-recall:n_rows=2,n_cols=3",
    "sealed:n_pieces=5",
]


@pytest.mark.parametrize(
    ("game", "network"), [(game, name) for game in GAMES for name in networks_of(resolve_game(game))]
)
def test_every_network_plays_from_its_file_as_it_does_in_torch(game, network, tmp_path):
    resolved, path = resolve_game(game), tmp_path / "agent.safetensors"
    name = "memoryless" if network in ("cells", "ranks") else network
    learner = make_learner(make_config(resolved, seed=0, network=name, device="cpu:0", recipe={"n_games": 8}))
    model, is_recurrent = learner._model, hasattr(learner._model, "policy")
    for weights in (model.policy if is_recurrent else model._module).parameters():
        torch.nn.init.normal_(weights, std=0.2)  # A new network is too near to uniform to tell.
    save_agent_file(path, networks_of(resolved)[network](resolved, learner._actor_weights()), 0, 0)
    policy, env, spread = load_agent_file(path, resolved), td.make_sb3_env(game, 20, seed=0), 0
    ours, theirs = (policy.initial_state(20), model.policy.initial_state(20)) if is_recurrent else (None, None)
    observations = env.reset()
    for _ in range(40):
        masks, own = env.action_masks(), observations.astype(resolved.observation_dtype)
        if is_recurrent:
            found, ours = policy.step(own, masks, ours)
            logits, _, theirs = model.policy.step(torch.tensor(observations), theirs, np.zeros(20, bool))
            expected = distribution(logits.detach().contiguous().numpy(), masks != 0)[0]
        else:
            found, (features, choices) = (
                policy.probabilities(own, masks.astype(np.int8)),
                policy.encode(own, masks.astype(np.int8)),
            )
            belongs = choices[:, :, None] == np.arange(policy.n_choices)
            by_choice = distribution(
                model.forward(np.pad(features, [(0, 0), (0, policy.n_privileged)]))[0], belongs.any(1)
            )[0]
            expected = np.einsum("nac,nc->na", belongs, by_choice / np.maximum(belongs.sum(1), 1))
        # Some games can end before the first own move. The sealed game cannot, and has no such part.
        to_move = td.unflatten(observations, game).get("to_move", np.ones((20, 1)))
        live = to_move[:, 0] != 0
        np.testing.assert_allclose(found[live], expected[live], atol=2e-4)
        spread = max(spread, abs(found - masks / masks.sum(1, keepdims=True))[live].max())
        observations, *_ = env.step(
            random_actions(masks, np.random.default_rng(len(observations) + int(observations.sum())))
        )
    assert spread > 2e-3


def test_the_critic_sees_a_held_piece_whose_equal_is_revealed():
    game = "pairing:hands=1 1 2/1 2 3,open_hands=false"
    network = make_learner(make_config(resolve_game(game), seed=0)).policy()
    batch = BatchState(resolve_game(game), 1)
    batch.deal(batch.all_games)
    kernels_of(batch.game).move(batch.game.setup, batch.states[0], batch.masks[0], np.zeros(2), 1)
    assert network.privileged_features(batch.states).tolist() == [[1, 1, 0]]
