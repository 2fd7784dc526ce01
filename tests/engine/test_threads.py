"""Neither `n_threads` nor the kernels that a large batch gets change any game."""

import multiprocessing
import sys
import threading

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.playing import plain, random_actions
from throwdown_env.core.engine.threads import in_threads

N_GAMES = 1100


def batch_steps(game, n_threads):
    batch, rng = td.make_batch(game, N_GAMES, seed=0, n_threads=n_threads), np.random.default_rng(0)
    for _ in range(15):
        yield *batch.step(random_actions(batch.action_mask, rng)), batch.observation.copy(), batch.action_mask.copy()


def vector_steps(game, n_threads):
    env = gymnasium.make_vec("throwdown/Pairing-v0", N_GAMES, game=game, autoreset_mode="SameStep", n_threads=n_threads)
    rng = np.random.default_rng(0)
    yield env.reset(seed=0)[:1]
    for _ in range(15):
        *results, infos = env.step(random_actions(env.action_masks(), rng))
        yield *results, infos["action_mask"], infos["points"], infos["seat"]


def sb3_steps(game, n_threads):
    env = td.make_sb3_env(game, N_GAMES, ["random", "optimal"], seed=0, n_threads=n_threads)
    rng = np.random.default_rng(0)
    yield (env.reset(),)
    for _ in range(8):
        yield env.step(random_actions(env.action_masks(), rng))[:3]


@pytest.mark.parametrize("steps", [batch_steps, vector_steps, pytest.param(sb3_steps, marks=pytest.mark.needs_torch)])
@pytest.mark.parametrize("game", ["pairing:n_pieces=2,deck_size=5", "memory:n_rows=2,n_cols=2"])
def test_three_threads_play_the_same_games_as_one(steps, game):
    for one, three in zip(steps(game, 1), steps(game, 3), strict=True):
        assert all(np.array_equal(*pair) for pair in zip(one, three, strict=True))


@pytest.mark.parametrize(("steps", "game"), [(batch_steps, "memory"), (vector_steps, "pairing-hidden")])
def test_kernels_compiled_for_the_settings_play_the_same_games(steps, game, monkeypatch):
    expected = list(steps(game, 1))
    monkeypatch.setattr("throwdown_env.core.engine.batch_state.SPECIALISED_FROM", N_GAMES)
    assert "Literal" in str(td.make_batch(game, N_GAMES)._packed._numba_type_)
    for general, special in zip(expected, steps(game, 1), strict=True):
        assert all(np.array_equal(*pair) for pair in zip(general, special, strict=True))


def test_the_slices_cover_the_games_and_run_at_once():
    together, slices = threading.Barrier(3, timeout=30), []

    def work(start, stop):
        together.wait()
        slices.append((start, stop))
        return stop - start

    assert in_threads(3, 1000, work) == 1000
    assert sorted(slices) == [(0, 333), (333, 666), (666, 1000)]


def test_a_bad_action_in_the_last_slice_changes_no_game():
    batch = td.make_batch("pairing-open", N_GAMES, seed=0, n_threads=2)
    before = plain(batch.observe())
    with pytest.raises(ValueError, match=f"in game {N_GAMES - 1} is illegal"):
        batch.step([0] * (N_GAMES - 1) + [6])
    assert plain(batch.observe()) == before


@pytest.mark.parametrize("n_threads", [0, -1, 1.5, 10**6, None])
def test_a_senseless_number_of_threads_is_refused(n_threads):
    with pytest.raises((ValueError, TypeError), match="n_threads"):
        td.make_batch("pairing", 4, n_threads=n_threads)
    with pytest.raises((ValueError, TypeError), match="n_threads"):
        gymnasium.make_vec("throwdown/Memory-v0", 4, n_threads=n_threads)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_process_gets_threads_of_its_own():
    batch = td.make_batch("pairing", N_GAMES, seed=0, n_threads=2)
    batch.step(batch.action_mask.argmax(1))
    child = multiprocessing.get_context("fork").Process(target=lambda: batch.step(batch.action_mask.argmax(1)))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
