"""Training on Memory's view `last_flip`, with nothing but the GAME changed."""

import pytest

import throwdown_env as td
from tests.cli.running import refusal_of
from tests.networks import random_network
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import make_learner

PLAIN = "memory-solo-no-recall:n_rows=2,n_cols=3"
GAME = f"{PLAIN},last_flip=true"


def model_of(policy, **arguments):
    return td.MaskableRecurrentPPO(policy, td.make_sb3_env(GAME, n_envs=128, seed=0), seed=0, **arguments)


def test_the_manuals_recurrent_ppo_learns_to_remember():
    model = model_of("BoardPolicy", n_steps=32, batch_size=512, n_epochs=1, learning_rate=0.01, gamma=0.97)
    assert td.evaluate(GAME, td.adapters.sb3.as_policy(model), games=500).mean_turns > 8
    model.learn(60_000)
    assert td.evaluate(GAME, td.adapters.sb3.as_policy(model), games=500).mean_turns < 4.6  # Perfect play takes 13/3.


@pytest.mark.parametrize("policy", ["MlpLstmPolicy", "MlpAttentionPolicy"])
def test_the_generic_recurrent_policies_train_on_it(policy):
    model = model_of(policy, n_steps=4, batch_size=512, n_epochs=1)
    before = model.policy.parameters_to_vector()
    model.learn(512)
    assert model.observation_space.shape == (21,)
    assert (model.policy.parameters_to_vector() != before).mean() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("network", [None, "attention", "lstm", "mlp"])
def test_a_trained_agent_keeps_its_view_in_the_games_of_other_views(network, tmp_path):
    td.train(GAME, network=network, steps=1, out=tmp_path, seed=0)
    path = tmp_path / "agent.safetensors"
    assert td.make_agent(path, PLAIN).view == {"recall": False, "history": False, "last_flip": True}
    results = [td.evaluate(game, path, games=20) for game in (GAME, PLAIN, "memory-solo:n_rows=2,n_cols=3")]
    assert len({result.mean_return for result in results}) == 1
    assert all(result.larger_views == {} for result in results)


def test_the_board_network_plays_without_torch_as_it_was_trained():
    learner = make_learner(make_config(resolve_game(GAME), seed=0))
    learner.improve(0)
    with_torch = td.analyze(GAME, td.adapters.sb3.as_policy(learner._model), games=50)
    assert td.analyze(GAME, learner.policy(), games=50).regret == pytest.approx(with_torch.regret, rel=1e-4)


@pytest.mark.parametrize("network", ["memoryless", "equivariant"])
def test_a_network_that_compares_the_cards_in_view_is_refused(network, tmp_path):
    refusal = refusal_of("train", GAME, "--network", network, "--out", tmp_path)
    assert f"the network {network} compares the cards in view" in refusal


def test_an_agent_file_cannot_make_a_kernel_read_past_this_view(tmp_path):
    network = random_network(PLAIN)
    network.game = resolve_game(GAME)
    save_agent_file(tmp_path / "agent.safetensors", network, seed=0, steps=0)
    with pytest.raises(InputError, match="last_flip shows only one"):
        td.make_agent(tmp_path / "agent.safetensors", GAME)
