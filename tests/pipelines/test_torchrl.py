from functools import partial
from itertools import pairwise

import pytest
import torch
from torchrl.collectors import Collector
from torchrl.envs import ParallelEnv, SerialEnv, StepCounter, TransformedEnv, check_env_specs
from torchrl.objectives.value import GAE

from tests.adapters.elsewhere import in_another_process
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


def assert_legal(steps):
    assert steps["action_mask"].gather(-1, steps["action"][..., None])[steps["mask"]].all()


def collected(env, n_batches, size, **settings):
    collector = Collector(env, frames_per_batch=size, total_frames=n_batches * size, **settings)
    batches = [batch.clone() for batch in collector]
    collector.shutdown()
    return batches


WRAPPINGS = {
    "plain": lambda make: make(),
    "transformed": lambda make: TransformedEnv(make(), StepCounter()),
    "serial": lambda make: SerialEnv(2, make),
    "both": lambda make: TransformedEnv(SerialEnv(2, make), StepCounter()),
}


@pytest.mark.parametrize("game", [GAMES[0], GAMES[1], GAMES[3]])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_random_rollouts_play_and_record_legal_moves(game, wrapping):
    torch.manual_seed(0)
    env = WRAPPINGS[wrapping](partial(make_env, game, 0, device="cpu"))
    assert env.device == torch.device("cpu")
    check_env_specs(env, seed=0)
    for steps in [env.rollout(30, break_when_any_done=False), *collected(env, 2, 30)]:
        assert_legal(steps["agents"])
        acting = steps["agents", "mask"]
        assert torch.equal(steps["agents", "action"][acting], steps["next", "agents", "last_action"][acting])
        assert steps["next", "done"].any()


def test_random_moves_in_other_processes_are_found_again():
    env = ParallelEnv(2, partial(make_env, GAMES[0], 0), mp_start_method="spawn")
    try:
        check_env_specs(env, seed=0)
        moves = seat_trajectories(env.rollout(30, break_when_any_done=False))
    finally:
        env.close()
    assert moves["mask"].sum() == 60
    assert_legal(moves)


def test_an_illegal_action_of_a_policy_is_refused():
    env = TransformedEnv(make_env("pairing", seed=0), StepCounter())
    with pytest.raises(ValueError, match="action 6 is illegal"):
        env.step(env.reset().set(("agents", "action"), torch.tensor([6, 6])))


@pytest.mark.parametrize(
    ("n_envs", "settings"), [(1, {}), (2, {}), (2, {"split_trajs": True}), (2, {"max_frames_per_traj": 4})]
)
@pytest.mark.parametrize("game", GAMES[2:4])
def test_cut_games_lose_no_reward_and_are_bootstrapped(game, n_envs, settings):
    torch.manual_seed(0)
    make = partial(make_env, game, 0)
    estimate = GAE(gamma=1.0, lmbda=1.0, value_network=None)
    n_cut = 0
    for batch in collected(make() if n_envs == 1 else SerialEnv(n_envs, make), 8, 5 * n_envs, **settings):
        moves, paid = seat_trajectories(batch), batch["next", "agents", "reward"].flatten(0, -3).sum(0)
        assert moves["mask"].sum() == 5 * n_envs
        assert (seat_trajectories(batch.reshape(-1)) == moves).all()
        for seat, total in enumerate(paid):
            assert moves["next", "reward"][moves["seat"] == seat].sum() == pytest.approx(total.item(), abs=1e-6)
        moves["state_value"] = moves["next", "state_value"] = torch.full((len(moves), 1), 100.0)
        targets = estimate(moves)["value_target"]
        for start, end in pairwise([0, *(moves["next", "done"].flatten().nonzero().flatten() + 1).tolist()]):
            own = moves[start:end]
            is_cut = not own["next", "terminated"][-1].item()
            n_cut += is_cut
            assert own["next", "truncated"][-1] == is_cut
            assert len(own["seat"].unique()) == 1
            assert torch.equal(own["next"][OBSERVATION][:-1], own[OBSERVATION][1:])
            assert targets[start].item() == pytest.approx(own["next", "reward"].sum().item() + 100 * is_cut, abs=1e-3)
        assert end == len(moves)
    assert n_cut > 8


def test_a_move_gets_no_reward_that_belongs_to_the_move_before_the_cut():
    torch.manual_seed(0)
    game = make_env("pairing:reward=margin", seed=0).rollout(100)
    whole = seat_trajectories(game)
    for cut in range(2, len(game)):
        rest = seat_trajectories(game[cut:])
        for seat in range(2):
            tail, own = (each["next", "reward"][each["mask"] & (each["seat"] == seat)] for each in (rest, whole))
            assert torch.equal(tail, own[len(own) - len(tail) :])


def test_what_is_no_rollout_is_refused():
    env = make_env("pairing", seed=0)
    for wrong in (env.reset(), env.rollout(3)[:0]):
        with pytest.raises(ValueError, match="at least one step"):
            seat_trajectories(wrong)


def test_an_environment_goes_on_in_another_process(tmp_path):
    env = make_env("pairing", seed=0)
    step = env.rand_action(env.step_mdp(env.rollout(3)[-1]))
    code = "it[0].step(it[1])['next', 'agents', 'observation', 'observation'].tolist()"
    assert in_another_process(code, (env, step), tmp_path) == env.step(step)["next", "agents"][OBSERVATION].tolist()


@pytest.mark.slow
def test_the_script_beats_random():
    assert_beats_random("torchrl_ppo.py")


def test_the_manuals_example(tmp_path, monkeypatch):
    assert run_examples(examples_of("docs/pipelines.md", "TorchRL"), tmp_path, monkeypatch)
