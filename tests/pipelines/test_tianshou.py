import pickle

import numpy as np
import pytest
import torch
from tianshou.utils.net.common import Recurrent
from tianshou.utils.torch_utils import policy_within_training_step

import throwdown_env as td
from tests.pipelines.ledger import GAMES, assert_comes_back, returns_from_points
from tests.pipelines.scripts import assert_beats_random
from throwdown_env.adapters.tianshou import as_policy
from train.tianshou_dqn import N_ENVS, build


def seats_of(agent_ids):
    return np.array([int(name[-1]) for name in agent_ids])


@pytest.mark.parametrize("game", GAMES)
def test_each_seats_rows_are_its_own_and_pay_its_return(game):
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)
    dqn, algorithm, collector = build(game, 0)
    with policy_within_training_step(algorithm.policy), policy_within_training_step(dqn.policy):
        collector.collect(n_step=30 * N_ENVS)  # The env raises on a masked action.
        algorithm.update(collector.buffer, sample_size=64)
    n_games = 0
    for rows in collector.buffer.buffers:
        ends = np.flatnonzero(rows.done[: len(rows)]) + 1
        for start, end in zip([0, *ends], ends, strict=False):
            played, n_games = rows[np.arange(start, end)], n_games + 1
            points = td.unflatten(played.obs_next.obs[-1], game)["points"].argmax(1)
            returns = returns_from_points(game, np.roll(points, seats_of(played.obs_next.agent_id)[-1]))
            assert played.rew.sum(0) == pytest.approx(returns)
            movers = seats_of(played.obs.agent_id)
            for seat in set(movers):
                own = played[movers == seat]
                assert own.rew[:, seat].sum() == pytest.approx(returns[seat])
                assert own.terminated.tolist() == [False] * (len(own) - 1) + [True]
                assert np.array_equal(own.obs_next.obs[:-1], own.obs.obs[1:])
                assert own.obs.mask[np.arange(len(own)), own.act].all()
    assert n_games >= N_ENVS
    assert_comes_back(game, as_policy(dqn, preprocess=lambda x: x))


def test_no_row_is_sampled_before_its_seat_moves_again():
    _, _, collector = build("pairing", 0)
    collector.collect(n_step=4 * N_ENVS)
    sample, _ = collector.buffer.sample(0)
    assert 0 < len(sample) < 4 * N_ENVS
    assert (sample.obs.agent_id == sample.obs_next.agent_id).all()


def test_the_policy_has_no_dropout_takes_a_preprocessing_and_pickles():
    dqn, batch = build("pairing", 0)[0], td.make_batch("pairing", n_games=64, seed=0)
    observations, masks, network = batch.observation.astype(np.float32), batch.action_mask, dqn.policy.model
    expected = as_policy(dqn, preprocess=lambda x: x).probabilities(1 - 9 * observations, masks)
    network.model.model.append(torch.nn.Dropout(0.9))
    network.train()
    policy = as_policy(dqn, preprocess=lambda x: 1 - 9 * x)
    for same in (policy, pickle.loads(pickle.dumps(policy))):
        assert np.array_equal(same.probabilities(observations, masks), expected)
    assert all(part.training for part in network.modules())


def test_a_dqn_does_not_know_its_wrappers_so_preprocess_is_asked_for():
    with pytest.raises(ValueError, match="preprocess=lambda x: x if nothing does"):
        as_policy(build("pairing", 0)[0])


def test_a_recurrent_network_is_refused():
    dqn = build("pairing", 0)[0]
    dqn.policy.model = Recurrent(layer_num=1, state_shape=79, action_shape=7)
    with pytest.raises(ValueError, match="no recurrent network"):
        td.evaluate("pairing", as_policy(dqn, preprocess=lambda x: x), "random", games=2, optimum=False)


@pytest.mark.slow
def test_the_script_beats_random():
    assert_beats_random("tianshou_dqn.py")
