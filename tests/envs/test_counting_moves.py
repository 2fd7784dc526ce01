"""`n_moves` counts the moves of all seats."""

import pickle

import gymnasium
import numpy as np
import pytest

import throwdown_env as td

MOVES_IN_A_GAME = 13  # of the pairing game with five pieces


class Counting:
    """An opponent that counts its own moves, and can be made to fail."""

    def __init__(self):
        self.n_moves = 0
        self.fails = False

    def probabilities(self, observations, masks):
        assert not self.fails
        self.n_moves += len(masks)
        return masks / masks.sum(1, keepdims=True)


@pytest.mark.parametrize("opponent", ["random", "thrifty", "optimal", "ppo", Counting()])
def test_a_single_environment_counts_whole_games_against_each_kind_of_opponent(opponent):
    env = gymnasium.make("throwdown/Pairing-v0", opponent=opponent)
    assert env.n_moves == 0
    for n_games in range(1, 5):
        env.reset(seed=n_games)
        while not env.step(int(env.action_masks().argmax()))[2]:
            pass
        assert env.n_moves == n_games * MOVES_IN_A_GAME
    assert pickle.loads(pickle.dumps(env)).n_moves == env.n_moves


@pytest.mark.parametrize("kind", ["NextStep", "SameStep", "sb3"])
def test_many_games_count_the_opponents_moves_and_no_action_that_was_ignored(kind):
    opponent = Counting()
    game = "memory:n_rows=2,n_cols=2"  # A game of it may end before the learner's first move.
    if kind == "sb3":
        pytest.importorskip("stable_baselines3")
        env = td.make_sb3_env(game, 16, opponent, seed=0)
        opponent.n_moves = 0
        env.reset()
    else:
        env = gymnasium.make_vec("throwdown/Memory-v0", 16, game=game, opponent=opponent, autoreset_mode=kind)
        opponent.n_moves = 0
        env.reset(seed=0)
    generator = np.random.default_rng(0)
    own_moves = 0
    for _ in range(30):
        own_moves += int((~env.get_state().terminated).sum())
        env.step((env.action_masks() * generator.random((16, 4))).argmax(1))
    assert own_moves < 30 * 16
    assert env.n_moves == own_moves + opponent.n_moves


def test_a_step_that_is_taken_back_is_not_counted():
    opponent = Counting()
    env = gymnasium.make("throwdown/Pairing-v0", opponent=opponent, seat=0)
    env.reset(seed=0)
    opponent.fails = True
    with pytest.raises(ValueError, match="AssertionError"):
        env.step(0)
    assert env.n_moves == 0


def test_a_batch_counts_a_move_for_each_game():
    batch = td.make_batch("pairing", 7, seed=0)
    for _ in range(20):
        batch.step(batch.action_mask.argmax(1))
    with pytest.raises(ValueError, match="illegal"):
        batch.step(batch.action_mask.argmin(1))
    assert batch.n_moves == 140
