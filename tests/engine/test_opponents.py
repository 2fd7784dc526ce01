"""Who sits where in the single-agent environments, and what happens when an opponent fails."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.playing import assert_uniform, plain
from throwdown_env.errors import InputError


def test_the_seat_is_drawn_uniformly_for_each_game():
    env = gymnasium.make_vec("throwdown/Memory-v0", num_envs=1500, n_players=3)
    first, second = env.reset(seed=0)[1]["seat"], env.reset()[1]["seat"]
    assert_uniform(Counter(zip(first, second, strict=True)).values(), 9)


@pytest.mark.parametrize("seat", [1, np.int64(1), "player_1"])
def test_a_seat_can_be_fixed(seat):
    observations, infos = gymnasium.make_vec("throwdown/Pairing-v0", num_envs=20, seat=seat).reset(seed=0)
    assert set(infos["seat"]) == set(td.unflatten(observations, "pairing")["seat"].argmax(1)) == {1}


def test_one_opponent_of_a_list_is_drawn_for_each_game_and_plays_all_of_it():
    env = gymnasium.make_vec("throwdown/Pairing-v0", num_envs=1000, opponent=["first", "max"], seat=1)
    openings = []
    for seed in (0, None):
        openings.append(td.unflatten(env.reset(seed=seed)[0], "pairing")["active"].argmax(1))
        env.step(np.full(1000, 0))
        offers = td.unflatten(env.step(np.full(1000, 1))[0], "pairing")["offer"].argmax(2)
        assert set(zip(openings[-1], *offers.T, strict=True)) == {(0, 1, 2), (4, 3, 2)}
    assert_uniform(Counter(zip(*openings, strict=True)).values(), 4)


def test_deals_do_not_depend_on_the_opponent():
    def hands(opponent):
        env = gymnasium.make_vec("throwdown/Pairing-v0", num_envs=4, opponent=opponent, seat=1, deck_size=20)
        return [td.unflatten(env.reset(seed=seed)[0], "pairing:deck_size=20")["hand"] for seed in (0, None)]

    assert np.array_equal(hands("random"), hands(["max", td.make_agent("first", "pairing:deck_size=20")]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seat": 2}, "seat.*0 to 1"),
        ({"seat": "player_2"}, "unknown seat"),
        ({"opponent": []}, "empty"),
        ({"opponent": ["max", "thirfty"]}, "did you mean 'thrifty'"),
        ({"deck_sise": 8}, "did you mean 'deck_size'"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(settings, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make("throwdown/Pairing-v0", **settings)
    with pytest.raises(InputError, match=message):
        gymnasium.make_vec("throwdown/Pairing-v0", num_envs=2, **settings)


def test_an_agent_made_for_another_game_is_refused():
    with pytest.raises(InputError, match="made for pairing-hidden"):
        gymnasium.make("throwdown/Pairing-v0", opponent=td.make_agent("max", "pairing-hidden"))


class Flaky:
    """Plays at random, and raises on one call."""

    def __init__(self):
        self.n_calls = 0
        self.fails_at = None

    def probabilities(self, observations, masks):
        self.n_calls += 1
        if self.n_calls - 1 == self.fails_at:
            raise KeyError("flaky")
        return masks / masks.sum(1, keepdims=True)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_step_in_which_an_opponent_fails_is_taken_back(mode):
    def outcomes(fails_at):
        opponent = Flaky()
        env = gymnasium.make_vec(
            "throwdown/Pairing-v0",
            num_envs=8,
            opponent=opponent,
            n_pieces=2,
            deck_size=9,
            autoreset_mode=mode,
        )
        env.reset(seed=0)
        opponent.n_calls = 0
        opponent.fails_at = fails_at
        steps, errors = [], []
        while len(steps) < 8:
            try:
                steps.append(plain(env.step(env.action_masks().argmax(1))))
            except InputError as error:
                errors.append(str(error))
        return steps, errors

    expected, _ = outcomes(None)
    for fails_at in range(8):  # Some fail in reply to the learner, some in the opening of a new deal.
        steps, (error,) = outcomes(fails_at)
        assert "Flaky raised KeyError" in error
        assert steps == expected, fails_at


def test_a_reset_in_which_an_opponent_fails_leaves_no_game_to_step():
    opponent = Flaky()
    opponent.fails_at = 0
    env = gymnasium.make("throwdown/Pairing-v0", opponent=opponent, seat=1)
    with pytest.raises(InputError, match="Flaky"):
        env.reset(seed=0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
