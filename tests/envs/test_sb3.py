"""The Stable-Baselines3 VecEnv. These tests load torch."""

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.envs import drivers
from tests.envs.learner_checks import BadActions, OpponentsAndViews, TwelvePoints
from tests.playing import random_actions

vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
sb3_contrib = pytest.importorskip("sb3_contrib")


class TestVecEnv(TwelvePoints, BadActions, OpponentsAndViews):
    @pytest.fixture
    def make_driver(self):
        return drivers.Sb3


def test_it_answers_as_a_vec_env():
    env = td.make_sb3_env("memory", n_envs=3, opponent="greedy", seed=0)
    env.reset()
    assert isinstance(env, vec_env.VecEnv)
    assert env.has_attr("action_masks") and not env.has_attr("absent")
    assert np.array_equal(env.env_method("action_masks", indices=[2, 0]), env.action_masks()[[2, 0]])
    assert env.get_attr("render_mode", indices=1) == [None]
    assert env.env_is_wrapped(gymnasium.Wrapper) == [False] * 3


def test_the_seed_fixes_the_first_reset_only():
    first, again, other = (td.make_sb3_env("pairing-large", 4, seed=seed) for seed in (0, 0, 1))
    opening = first.reset()
    assert np.array_equal(opening, again.reset())
    assert not np.array_equal(opening, other.reset())
    assert not np.array_equal(opening, first.reset())


@pytest.mark.parametrize(
    "make",
    [
        lambda: td.make_sb3_env("pairing-hidden", 4, illegal_action="raise"),
        lambda: td.make_sb3_env("memory:n_rows=2,n_cols=2", 4, illegal_action="raise"),
        lambda: gymnasium.make("throwdown/Pairing-v0", illegal_action="raise"),
    ],
    ids=["pairing", "memory", "gymnasium"],
)
def test_maskable_ppo_learns_with_legal_moves_only(make):
    model = sb3_contrib.MaskablePPO("MlpPolicy", make(), n_steps=16, batch_size=16, n_epochs=1, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    model.learn(64)
    after = model.policy.parameters_to_vector()
    assert len(model.ep_info_buffer) > 3
    assert np.isfinite(after).all() and not np.array_equal(before, after)


def test_set_attr_changes_the_opponent_and_refuses_what_it_cannot_change():
    env = vec_env.VecNormalize(td.make_sb3_env("pairing", 3, "first", seat=1), norm_obs=False)
    for change, name, opening in [(env.set_attr, "opponent", "max"), (env.env_method, "set_opponent", "first")]:
        change(name, opening)
        assert env.get_attr("opponent") == [opening] * 3
        assert set(td.unflatten(env.reset(), "pairing")["active"].argmax(1)) == {4 if opening == "max" else 0}
    for name in ("seat", "n_pieces", "illegal_action"):
        with pytest.raises(ValueError, match=f"{name} is fixed"):
            env.set_attr(name, 1)


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
def test_episodes_and_reset_infos_are_as_with_sb3s_own_monitor():
    env = td.make_sb3_env("memory:n_rows=2,n_cols=3", 4, seed=0)
    monitored, rng, n_ended = (
        vec_env.VecMonitor(td.make_sb3_env("memory:n_rows=2,n_cols=3", 4, seed=0)),
        np.random.default_rng(0),
        0,
    )
    env.reset(), monitored.reset()
    for _ in range(40):
        actions = random_actions(env.action_masks(), rng)
        (observations, _, dones, infos), theirs = env.step(actions), monitored.step(actions)[3]
        for game in np.flatnonzero(dones):
            assert [infos[game]["episode"][key] for key in "rl"] == [theirs[game]["episode"][key] for key in "rl"]
            assert (env.reset_infos[game]["action_mask"] == env.action_masks()[game]).all()
            assert env.reset_infos[game]["seat"] == env._learner.seating.seats[game]
            assert (
                env.reset_infos[game]["points"]
                == 0
                == td.unflatten(observations[game], "memory:n_rows=2,n_cols=3")["points"][0].argmax()
            )
            n_ended += 1
    assert n_ended > 8


def test_vec_video_recorder_records_it(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = td.make_sb3_env("pairing", 2, seed=0, render_mode="rgb_array")
    recorder = vec_env.VecVideoRecorder(env, str(tmp_path), lambda step: step == 0, video_length=2)
    recorder.reset()
    for _ in range(2):
        recorder.step(env.action_masks().argmax(1))
    with moviepy.VideoFileClip(next(tmp_path.glob("*.mp4"))) as clip:
        assert (tuple(clip.size), clip.fps) == (env.render().shape[1::-1], 2)


def test_every_info_says_that_no_time_limit_ended_the_game():
    env = td.make_sb3_env("pairing:n_pieces=2", 8, seed=0)
    env.reset()
    for _ in range(4):
        assert [info["TimeLimit.truncated"] for info in env.step(env.action_masks().argmax(1))[3]] == [False] * 8


def test_reset_options_are_compared_by_their_deals():
    envs = td.make_sb3_env("matchup:n_pieces=3", 2)
    table = np.full((3, 3), 0.5)
    envs.set_options([{"matrix": table}, {"matrix": table.tolist()}])
    envs.reset()
    with np.printoptions(precision=1):
        envs.set_options([{"matrix": table}, {"matrix": table + 0.01}])
        with pytest.raises(ValueError, match="same reset options"):
            envs.reset()


def test_fractional_points_are_floats_also_when_whole():
    envs = td.make_sb3_env("matchup", 1)
    envs.reset()
    assert type(envs.reset_infos[0]["points"]) is float
