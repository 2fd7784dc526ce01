"""The Gymnasium env and vector env."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.envs import drivers
from tests.envs.learner_checks import BadActions, OpponentsAndViews, TwelvePoints
from tests.playing import random_actions
from throwdown_env.errors import InputError

IDS = ["throwdown/Pairing-v0", "throwdown/Memory-v0"]
needs_autoreset_mode = pytest.mark.skipif(
    not hasattr(gymnasium.vector, "AutoresetMode"), reason="AutoresetMode came with Gymnasium 1.1"
)


class TestEnvironments(TwelvePoints, BadActions, OpponentsAndViews):
    @pytest.fixture(params=[drivers.Single, drivers.NextStep, drivers.SameStep])
    def make_driver(self, request):
        return request.param


@pytest.mark.filterwarnings("ignore:action .* is illegal")
@pytest.mark.parametrize("env_id", IDS)
def test_check_env(env_id):
    check_env(gymnasium.make(env_id).unwrapped)


def test_stepping_after_the_end_is_a_clear_error():
    env = gymnasium.make("throwdown/Pairing-v0", n_pieces=1, seat=0)
    env.reset(seed=0)
    assert env.step(0)[2]
    with pytest.raises(gymnasium.error.ResetNeeded, match="over"):
        env.step(0)


def test_the_frame_is_the_learners_and_hides_the_opponents_hand():
    settings = {"n_pieces": 2, "deck_size": 99, "open_hands": False, "seat": 1, "opponent": "first"}
    single = gymnasium.make(IDS[0], render_mode="ansi", **settings)
    many = gymnasium.make_vec(IDS[0], num_envs=2, render_mode="ansi", **settings)
    for env in (single, many):
        env.reset(seed=0, options={"hands": ([41, 52], [63, 74])})
    assert [piece for piece in ("41", "52", "63", "74") if piece in single.render()] == ["41", "63", "74"]
    assert many.render() == (single.render(),) * 2


@pytest.mark.parametrize("env_id", IDS)
def test_make_vec_gives_the_engine_not_a_loop(env_id):
    env = gymnasium.make_vec(env_id, num_envs=3)
    assert type(env).__module__.startswith("throwdown_env")
    assert env.observation_space.contains(env.reset(seed=0)[0])


def test_next_step_autoreset_ignores_the_action_after_the_end():
    env = gymnasium.make_vec(IDS[0], num_envs=2, n_pieces=1, seat=0, illegal_action="raise")
    first, _ = env.reset(seed=0)
    assert env.step(np.array([0, 0]))[2].all()
    observations, rewards, terminated, _, _ = env.step(np.array([1, 2]))
    assert np.array_equal(observations, first)
    assert not rewards.any() and not terminated.any()


@needs_autoreset_mode
@pytest.mark.parametrize("name", ["NEXT_STEP", "SAME_STEP"])
def test_the_autoreset_mode_is_declared(name):
    mode = gymnasium.vector.AutoresetMode[name]
    assert gymnasium.make_vec(IDS[0], num_envs=2, autoreset_mode=mode).metadata["autoreset_mode"] is mode


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_unknown_autoreset_mode_is_refused():
    with pytest.raises(InputError, match="autoreset_mode"):
        gymnasium.make_vec(IDS[0], num_envs=2, autoreset_mode="Never")


def test_gymnasiums_statistics_count_games_that_the_learner_never_played():
    env = gymnasium.make_vec(IDS[1], num_envs=300, n_rows=2, n_cols=2, seat=1, first_player=0)
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    _, infos = env.reset(seed=0)
    _, _, terminated, _, infos = env.step(random_actions(infos["action_mask"], np.random.default_rng(0)))
    assert terminated.mean() == pytest.approx(1 / 3, abs=0.1)
    assert set(infos["episode"]["r"][terminated]) == {-2}
