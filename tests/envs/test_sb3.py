"""The Stable-Baselines3 VecEnv. These tests load torch."""

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.envs import faces
from tests.envs.learner_checks import BadActions, TwelvePoints

vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
sb3_contrib = pytest.importorskip("sb3_contrib")


class TestFace(TwelvePoints, BadActions):
    @pytest.fixture
    def make_face(self):
        return faces.Sb3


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
        lambda: vec_env.VecMonitor(td.make_sb3_env("pairing-hidden", 4, illegal_action="raise")),
        lambda: vec_env.VecMonitor(td.make_sb3_env("memory:n_rows=2,n_cols=2", 4, illegal_action="raise")),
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
