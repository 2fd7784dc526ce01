import pytest
import torch

from tests.manual import examples_of, run_examples
from tests.pipelines.ledger import GAMES, assert_comes_back, own_return
from tests.pipelines.scripts import assert_beats_random
from throwdown_env.adapters.torch import as_policy
from throwdown_env.adapters.torchrl import make_env, seat_trajectories
from train.torchrl_ppo import OBSERVATION, collect


def untrained(game):
    torch.manual_seed(0)
    env = make_env(game, seed=0)
    specs = env.observation_spec["agents"]
    return env, torch.nn.Linear(specs[OBSERVATION].shape[-1], specs["action_mask"].shape[-1])


@pytest.mark.parametrize("game", GAMES)
def test_each_seats_trajectory_is_whole_and_pays_its_return(game):
    env, network = untrained(game)
    moves = collect(env, network, 15)  # The env raises on a masked action.
    ends = (moves["next", "done"].flatten().nonzero().flatten() + 1).tolist()
    assert len(ends) == 15 * len(env.possible_agents)
    for start, end in zip([0, *ends], ends, strict=False):
        own = moves[start:end]
        assert len(own["seat"].unique()) == 1
        assert own["next", "reward"].sum().item() == pytest.approx(
            own_return(game, own["next"][OBSERVATION][-1]), abs=1e-6
        )
        assert torch.equal(own["next"][OBSERVATION][:-1], own[OBSERVATION][1:])
    assert moves["action_mask"].gather(1, moves["action"][:, None])[moves["mask"]].all()
    if "n_pieces=1" in game or "n_players=3" in game:
        assert not moves["mask"].all()
    assert_comes_back(game, as_policy(network))


def test_half_a_game_is_refused():
    with pytest.raises(ValueError, match="end of a game"):
        seat_trajectories(make_env("pairing", seed=0).rollout(3))


@pytest.mark.slow
def test_the_script_beats_random():
    assert_beats_random("torchrl_ppo.py")


def test_the_manuals_example(tmp_path, monkeypatch):
    assert run_examples(examples_of("docs/pipelines.md", "TorchRL"), tmp_path, monkeypatch)
