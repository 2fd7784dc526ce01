"""`exploit` gives no figure for a policy whose probabilities are not fixed by what it has observed."""

import threading

import numpy as np
import pytest

import throwdown_env as td

GAMES = ["pairing:n_pieces=3", "pairing-hidden:n_pieces=3,deck_size=4"]


def uniform(masks):
    return masks / masks.sum(1, keepdims=True)


def best(scores, masks):
    return np.eye(masks.shape[1])[np.where(masks, scores, -np.inf).argmax(1)]


def first_or_last(is_last, masks):
    return best(np.where(np.reshape(is_last, (-1, 1)), 1, -1) * np.arange(masks.shape[1]), masks)


class Sampling:
    def __init__(self):
        self.rng, self.n_calls = np.random.default_rng(0), 0

    def probabilities(self, observations, masks):
        return best(self.rng.random(masks.shape), masks)


class SeededAtEachCall:
    def probabilities(self, observations, masks):
        return best(np.random.default_rng(0).random(masks.shape), masks)


class RarelyExploring(Sampling):
    def probabilities(self, observations, masks):
        return first_or_last(self.rng.random(len(masks)) < 0.01, masks)


class OneCoinForEachCall(Sampling):
    def probabilities(self, observations, masks):
        return first_or_last(self.rng.random() < 0.5, masks)


class SlightlyNoisy(Sampling):
    def probabilities(self, observations, masks):
        return uniform(masks * (1 + 1e-3 * self.rng.random(masks.shape)))


class ChangingOverTime(Sampling):
    def probabilities(self, observations, masks):
        self.n_calls += 1
        return first_or_last(self.n_calls > 100, masks)


class DependingOnItsBatch:
    def probabilities(self, observations, masks):
        centred = observations - observations.mean(0)
        return uniform(masks * np.exp(centred[:, -masks.shape[1] - 20 : -20] * np.arange(masks.shape[1])))


class RandomStyleForEachGame:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def initial_state(self, n_games):
        return self.rng.random(n_games) < 0.5

    def step(self, observations, masks, state):
        return first_or_last(state, masks), state


class GeneratorInItsState:
    def initial_state(self, n_games):
        return [np.random.default_rng(game) for game in range(n_games)]

    def step(self, observations, masks, state):
        return best(np.array([rng.random(masks.shape[1]) for rng in state]), masks), state


class Collecting:
    """Its play turns on the set of all that it has observed."""

    def initial_state(self, n_games):
        return [set() for _ in range(n_games)]

    def sets_of(self, state):
        return state

    def step(self, observations, masks, state):
        for seen, observation in zip(self.sets_of(state), observations, strict=True):
            seen.add(int(observation @ np.arange(len(observation)) ** 2))
        return first_or_last([sum(seen) % 2 for seen in self.sets_of(state)], masks), state


class InAnObjectArray(Collecting):
    def initial_state(self, n_games):
        return np.array(super().initial_state(n_games))


class InClosures(Collecting):
    def initial_state(self, n_games):
        return [lambda seen=seen: seen for seen in super().initial_state(n_games)]

    def sets_of(self, state):
        return [get() for get in state]


class BehindHandles(Collecting):
    def __init__(self):
        self.table = []

    def initial_state(self, n_games):
        self.table += super().initial_state(n_games)
        return np.arange(len(self.table) - n_games, len(self.table))

    def sets_of(self, state):
        return [self.table[handle] for handle in state]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(
    "policy",
    [
        Sampling,
        SeededAtEachCall,
        RarelyExploring,
        OneCoinForEachCall,
        SlightlyNoisy,
        ChangingOverTime,
        DependingOnItsBatch,
        RandomStyleForEachGame,
        GeneratorInItsState,
        InClosures,
        BehindHandles,
    ],
)
def test_it_is_refused_with_advice(game, policy):
    with pytest.raises(ValueError, match=f"{policy.__name__} is not deterministic.*throwdown evaluate"):
        td.exploit(game, policy)


def test_the_same_play_as_probabilities_gets_its_figure():
    class Uniform:
        def probabilities(self, observations, masks):
            return uniform(masks)

    assert td.exploit("pairing", Uniform).exploitability == pytest.approx(0.895833, abs=1e-6)


@pytest.mark.parametrize("game", GAMES)
def test_objects_in_an_array_are_copied_as_those_in_a_list_are(game):
    assert td.exploit(game, InAnObjectArray).best_response == td.exploit(game, Collecting).best_response


def test_a_state_that_cannot_be_copied_is_named():
    class Locking(Collecting):
        def initial_state(self, n_games):
            return [threading.Lock() for _ in range(n_games)]

    with pytest.raises(ValueError, match="copying the hidden state of Locking"):
        td.exploit(GAMES[0], Locking)
