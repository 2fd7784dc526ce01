import gymnasium
import pytest

import throwdown_env as td


@pytest.mark.parametrize("n_envs", [1, 8])
@pytest.mark.parametrize(
    ("game", "name"),
    [
        ("memory:n_rows=2,n_cols=2", "greedy"),
        ("memory:n_rows=2,n_cols=2", "optimal"),
        ("memory", "ppo"),
        ("pairing", "thrifty"),
        ("pairing", "optimal"),
        ("pairing", "ppo"),
        ("pairing", "agents/my_picker.py:middle"),
    ],
)
def test_an_agent_can_be_the_learner_though_it_is_shown_finished_games(game, name, n_envs):
    env_id = f"throwdown/{game.partition(':')[0].title()}-v0"
    envs = gymnasium.make_vec(env_id, n_envs, game=game, illegal_action="raise")
    agent, n_finished = td.make_agent(name, game, seed=0), 0
    observations, infos = envs.reset(seed=0)
    for _ in range(60):
        masks = infos["action_mask"]
        assert (agent.probabilities(observations, masks) * masks).sum(1) == pytest.approx(1)
        observations, _, finished, _, infos = envs.step(agent.act(observations, masks))
        n_finished += finished.sum()
    assert n_finished >= n_envs
