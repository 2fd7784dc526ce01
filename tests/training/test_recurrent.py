"""Training without recall, and the recurrent agents that come of it."""

import gc
import json
import weakref

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.networks import random_network
from tests.training.runs import metrics_of, rollout, train, updates_in
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.support.files import read_tensor_file, write_tensor_file
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import make_learner
from throwdown_env.training.run_folder import RunFolder

SOLO, DUEL = "memory-solo-no-recall:n_rows=2,n_cols=3", "memory-no-recall:n_rows=2,n_cols=2"
both_networks = pytest.mark.parametrize("network", ["board", "lstm"])


def test_the_board_network_starts_out_forgetful_and_learns_to_remember():
    learner = make_learner(make_config(resolve_game(SOLO), seed=0))

    def share_kept():
        policy = learner.policy()
        blank = np.zeros((1, policy.game.layout.size), np.float32)
        return policy.logits(blank, (policy.initial_state(1)[0] + 1,))[1][0].max()

    assert share_kept() == 0.5
    assert td.evaluate(SOLO, learner.policy(), games=2000).mean_turns > 8
    for step in range(15):
        learner.improve(step / 30)
    assert share_kept() > 0.8
    assert td.evaluate(SOLO, learner.policy(), games=2000).mean_turns < 4.5  # Perfect play takes 13/3.


def test_the_learner_gets_the_no_recall_view_and_nothing_else():
    learner = make_learner(make_config(resolve_game(f"{DUEL},history=true"), seed=0))
    assert learner._model.observation_space.shape == (resolve_game(DUEL).layout.size,)
    assert learner.policy().view == {"recall": False, "history": False, "last_flip": False}


def test_a_run_resumes_with_its_optimizer_and_copies(tmp_path):
    first = train(tmp_path / "run", "--self-play", "--past-copies", 1, "--opponent", "greedy", game=DUEL)
    _, before = RunFolder(tmp_path / "run").load()
    second = train(tmp_path / "run", "--resume", game=DUEL)
    _, after = RunFolder(tmp_path / "run").load()
    assert second["steps"] == 2 * first["steps"] == metrics_of(tmp_path / "run")[-1]["steps"] == 2 * rollout(DUEL)
    assert updates_in(after) == 2 * updates_in(before)
    assert (after.tensors["copy.0.cell.weight"] == before.tensors["copy.0.cell.weight"]).all()
    assert (after.tensors["weights.cell.weight"] != before.tensors["weights.cell.weight"]).any()
    again = ("train", DUEL, "--out", tmp_path / "run", "--resume", "--steps", 1)
    assert "the run has --network board, not lstm" in refusal_of(*again, "--network", "LSTM")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "stored", "version"), [("board", "board", 2), ("lstm", "lstm", 2), ("memoryless", "cells", 1)]
)
def test_each_network_gives_the_same_agent_for_the_same_seed(network, stored, version, tmp_path):
    for name in "ab":
        json_of("train", SOLO, "--network", network, "--steps", 1, "--seed", 3, "--out", tmp_path / name)
    (manifest, one), (_, other) = (read_tensor_file(tmp_path / name / "agent.safetensors", "agent", 2) for name in "ab")
    assert (manifest["network"], manifest["format_version"]) == (stored, version)
    assert json.loads((tmp_path / "a/run.json").read_text())["format_version"] == 3
    assert all((one[name] == other[name]).all() for name in one)


@pytest.mark.parametrize(
    ("game", "network", "cause"),
    [
        ("memory", "lstm", "recall=false"),
        ("pairing", "board", "Choose from: memoryless"),
        (SOLO, "bord", "did you mean 'board'"),
    ],
)
def test_a_network_that_does_not_suit_is_refused(game, network, cause, tmp_path):
    assert cause in refusal_of("train", game, "--network", network, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@both_networks
def test_the_largest_board_gets_a_rollout_that_fits(network):
    game = resolve_game("memory-no-recall:n_rows=32,n_cols=32,symbols=64")
    recipe = spec_of(game).training().recipe(game, False, network)
    assert recipe.n_games * recipe.rollout_steps * game.layout.size * 4 < 2**30
    assert recipe.batch_size > 0


@both_networks
def test_each_seat_of_each_game_has_a_hidden_state_that_ends_with_the_game(network):
    """As opponents, over many games. Each hidden state must be what that seat's own observations of this game give."""
    game = "memory-no-recall:n_rows=2,n_cols=3,n_players=3"
    policy, n_checked = random_network(game, network), 0

    class Witness:
        def initial_state(self, count):
            return policy.initial_state(count), [()] * count

        def step(self, observations, masks, state):
            nonlocal n_checked
            for row, past in enumerate(state[1]):
                replayed = policy.initial_state(1)
                for observed in past:
                    _, replayed = policy.logits(observed[None], replayed)
                np.testing.assert_allclose(state[0][0][row], replayed[0][0], atol=1e-4)
                if past:  # Within one game, nothing taken comes back, and no card changes its face.
                    parts = td.unflatten(np.stack([*past, observations[row]]), game)
                    assert (np.diff(parts["taken"], axis=0) >= 0).all()
                    assert parts["faces"].max(0).sum(1).max() == 1
                    n_checked += 1
            probabilities, after = policy.step(observations, masks, state[0])
            return probabilities, (
                after,
                [(*past, observed) for past, observed in zip(state[1], observations, strict=True)],
            )

    trails = []
    for opponent in (Witness(), policy):
        env, learner = td.make_sb3_env(game, 4, opponent, seed=0), td.make_agent("random", game, seed=0)
        observations, trail = env.reset(), []
        for _ in range(30):
            observations, _, dones, _ = env.step(learner.act(observations, env.action_masks()))
            trail.append((observations.tolist(), dones.sum()))
        trails.append(trail)
    assert trails[0] == trails[1]
    assert n_checked > 100
    assert sum(ended for _, ended in trail) > 8


def test_an_agent_that_is_shown_a_finished_game_starts_the_next_afresh():
    envs = gymnasium.make_vec("throwdown/Memory-v0", 50, game="memory-solo-no-recall", illegal_action="raise")
    agent, returns, n_games = td.make_agent("ppo", "memory-solo-no-recall", seed=0), 0, 0
    observations, infos = envs.reset(seed=0)
    for _ in range(520):
        observations, rewards, finished, _, infos = envs.step(agent.act(observations, infos["action_mask"]))
        returns, n_games = returns + rewards.sum(), n_games + finished.sum()
    assert returns / n_games > 3.3  # Perfect play returns 3.6.


@both_networks
@pytest.mark.parametrize("damage", ["missing", "shape", "infinite"])
def test_a_file_with_wrong_weights_is_refused(network, damage, tmp_path):
    path = tmp_path / "agent.safetensors"
    save_agent_file(path, random_network(SOLO, network), 0, 0)
    manifest, tensors = read_tensor_file(path, "agent", 2)
    bias = tensors.pop("actor.0.bias")
    tensors |= {"missing": {}, "shape": {"actor.0.bias": bias[1:]}, "infinite": {"actor.0.bias": bias * np.inf}}[damage]
    write_tensor_file(path, "agent", 2, manifest, tensors)
    with pytest.raises(ValueError, match="its weights do not make a network"):
        td.make_agent(path, SOLO)


def test_they_play_a_tournament_beside_agents_with_recall():
    game = "memory-no-recall"
    agents = {"ppo": "ppo", "greedy": "greedy", "untrained": random_network(game, "lstm")}
    result = td.tournament(game, agents, games=1000)
    assert [standing.agent for standing in result.ranking] == ["ppo", "greedy", "untrained"]
    assert list(result.larger_views) == ["greedy"]


def test_no_rollout_waits_for_the_garbage_collector():
    learner = make_learner(make_config(resolve_game("memory-solo-no-recall:n_rows=2,n_cols=2"), seed=0))
    gc.disable()
    try:
        learner.improve(0)
        first = weakref.ref(learner._model._last_obs)
        learner.improve(0)
        learner.improve(0)
        assert first() is None
    finally:
        gc.enable()
