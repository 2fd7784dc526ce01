"""What Gymnasium and PettingZoo promise of any environment, beyond the plain loop."""

from importlib.metadata import version

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import BaseWrapper, TerminateIllegalWrapper

import throwdown_env as td
from tests.playing import plain, random_actions

PAIRING, MEMORY = "throwdown/Pairing-v0", "throwdown/Memory-v0"
needs_autoreset_mode = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="AutoresetMode came with Gymnasium 1.1"
)


@needs_autoreset_mode
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(("env_id", "settings"), [(PAIRING, {"deck_size": 9}), (MEMORY, {"n_rows": 2, "n_cols": 3})])
def test_the_vector_env_plays_as_gymnasiums_own_does_with_the_same_arguments(env_id, settings, mode):
    common = {"num_envs": 4, "max_episode_steps": 6, "disable_env_checker": True, **settings}
    ours = gymnasium.make_vec(env_id, autoreset_mode=mode, **common)
    theirs = gymnasium.make_vec(env_id, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **common)
    rng, n_truncated = np.random.default_rng(0), 0

    def reset(seed, marked):
        one, other = (
            env.reset(seed=seed, options=marked and {"reset_mask": np.array(marked)}) for env in (ours, theirs)
        )
        assert plain([one[0], one[1]["_seat"]]) == plain([other[0], other[1]["_seat"]])

    reset([7, 3, 3, 11], None)
    for step in range(40):
        actions = random_actions(ours.action_masks(), rng)
        *result, _ = ours.step(actions)
        assert plain(result) == plain(theirs.step(actions)[:4])
        n_truncated += result[3].sum()
        if mode == "Disabled" and (ended := result[2] | result[3]).any():
            reset(None, ended.tolist())
        if step in (10, 20):
            reset(5 if step == 10 else [None, 1, 2, None], [True, True, False, False])
    assert n_truncated


def test_without_autoreset_a_finished_game_must_be_reset():
    env = gymnasium.make_vec(PAIRING, 2, n_pieces=1, autoreset_mode="Disabled")
    env.reset(seed=0)
    env.step([0, 0])
    with pytest.raises(gymnasium.error.ResetNeeded, match="reset_mask"):
        env.step([0, 0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": [1]}, "one for each of the 2 games"),
        ({"seed": [1, -1]}, "seed"),
        ({"options": {"reset_mask": np.array([1, 0])}}, "bool array"),
        ({"options": {"reset_mask": np.array([True])}}, r"shape \(2,\)"),
    ],
)
def test_a_bad_reset_changes_nothing(arguments, cause):
    env = gymnasium.make_vec(PAIRING, 2, deck_size=50)
    before = env.reset(seed=0)[0]
    with pytest.raises(ValueError, match=cause):
        env.reset(**arguments)
    assert (env.observe()["observation"] == before).all()


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_np_random_decides_the_games_once_it_is_set(make):
    def games(seed, before):
        env = make(PAIRING, deck_size=50)
        env.reset(seed=before)
        env.np_random = np.random.default_rng(seed)
        return [env.reset()[0].tolist() for _ in range(2)]

    assert games(0, before=1) == games(0, before=None) != games(1, before=1)
    assert games(0, 1)[0] != games(0, 1)[1]


class TimeLimit(BaseWrapper):
    def step(self, action):
        super().step(action)
        if action is not None and self.unwrapped.infos["player_0"]["action_mask"][-1]:
            self.cut(self.unwrapped)


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize(
    ("cut", "flags"),
    [
        (lambda env: setattr(env, "truncations", dict.fromkeys(env.agents, True)), [(False, True)] * 2),
        (lambda env: env.truncations.update(player_0=True), [(False, True)] * 2),
        (lambda env: env.terminations.update(player_0=True, player_1=True), [(True, False)] * 2),
    ],
)
def test_a_wrapper_can_end_an_aec_game(cut, flags, wrapped):
    limited = TimeLimit(td.make("pairing"))
    limited.cut = cut
    loop = limited if wrapped else limited.unwrapped
    for _ in range(2):
        limited.reset(seed=0)
        endings = []
        for _ in loop.agent_iter(20):
            observation, _, *ended, _ = loop.last()
            endings.append(tuple(ended))
            limited.step(None if any(ended) else observation["action_mask"].argmax())
        assert endings == [(False, False)] * 3 + flags


@pytest.mark.skipif(version("pettingzoo") == "1.24.3", reason="there the wrapper breaks PettingZoo's own games too")
def test_pettingzoos_own_wrapper_ends_a_game_on_an_illegal_move():
    env = TerminateIllegalWrapper(td.make("pairing"), illegal_reward=-1)
    env.reset(seed=0)
    env.step(6)
    rewards = {}
    for seat in env.agent_iter(5):
        rewards[seat] = env.unwrapped.last()[1:4]
        env.step(None)
    assert rewards == {"player_0": (-1, True, True), "player_1": (0, True, True)}
