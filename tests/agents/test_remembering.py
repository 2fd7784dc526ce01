"""A policy is asked about many games in turn, so one that remembers on `self` is refused."""

import random

import gymnasium
import numpy as np
import pytest

import throwdown_env as td

GAME = "memory-no-recall"


def greedy_choices(known, seen, mask):
    """`known` has each cell's face, or −1."""
    known = np.where(seen["taken"], -1, known)
    wanted = known[seen["face_up"] > 0] if seen["face_up"].any() else [f for f in known if (known == f).sum() == 2]
    choices = (np.isin(known, wanted) & (known >= 0), known < 0, True)
    return next(weights for each in choices if (weights := each * mask).any())


class OnSelf:
    """Perfect recall, as people first write it."""

    def __init__(self, game):
        self.game, self.known = game, {}

    def pick(self, weights):
        return weights / weights.sum()

    def probabilities(self, observations, masks):
        rows = []
        for observation, mask in zip(observations, masks, strict=True):
            seen = td.unflatten(observation, self.game)
            if not seen["taken"].any() and not seen["faces"].any():
                self.known.clear()
            self.known |= dict(np.argwhere(seen["faces"]).tolist())
            known = np.array([self.known.get(cell, -1) for cell in range(len(mask))])
            rows.append(self.pick(greedy_choices(known, seen, mask)))
        return np.array(rows)


class DrawingOnSelf(OnSelf):
    def pick(self, weights):
        return np.eye(len(weights))[random.choice(np.flatnonzero(weights))]


class OnTheClass(OnSelf):
    known = {}  # noqa: RUF012

    def __init__(self, game):
        self.game = game


class EmptyState(OnSelf):
    def initial_state(self, n_games):
        return None

    def step(self, observations, masks, state):
        return self.probabilities(observations, masks), None


class Declared:
    def initial_state(self, n_games):
        return np.full((n_games, 16), -1)

    def step(self, observations, masks, known):
        seen = td.unflatten(observations, GAME)
        known = np.where(seen["faces"].any(2), seen["faces"].argmax(2), known)
        rows = [{name: part[row] for name, part in seen.items()} for row in range(len(masks))]
        weights = np.array(list(map(greedy_choices, known, rows, masks)))
        return weights / weights.sum(1, keepdims=True), known


@pytest.mark.parametrize("policy", [OnSelf, DrawingOnSelf, OnTheClass, EmptyState])
@pytest.mark.parametrize("game", [GAME, "memory-solo-no-recall", f"{GAME}:n_rows=2", f"{GAME}:n_rows=6,n_cols=6"])
def test_it_is_refused_with_the_way_to_declare_a_hidden_state(policy, game):
    random.seed(0)
    with pytest.raises(ValueError, match=r"remembers outside a hidden state.*initial_state.*step"):
        td.evaluate(game, policy, games=2)


@pytest.mark.parametrize(
    "use",
    [
        lambda: td.analyze(GAME, OnSelf),
        lambda: td.tournament(GAME, [OnSelf, "random"]),
        lambda: td.evaluate(GAME, "random", td.make_agent(OnSelf, GAME)),
        lambda: gymnasium.make_vec("throwdown/Memory-v0", 4, game=GAME, opponent=OnSelf),
    ],
)
def test_it_is_refused_wherever_it_would_be_seated(use):
    with pytest.raises(ValueError, match="remembers outside a hidden state"):
        use()


def test_with_a_hidden_state_it_gets_its_true_score():
    assert td.evaluate(GAME, Declared, "random", games=200, optimum=False).mean_return > 6


class Harmless:
    def __init__(self, kind, seed):
        self.kind, self.generator, self.calls, self.cache = kind, np.random.default_rng(seed), 0, {}

    def probabilities(self, observations, masks):
        self.calls += 1
        weights = self.generator.random(masks.shape) * masks
        if self.kind == "caches":
            weights = np.array([self.cache.setdefault(row.tobytes(), weights[i]) for i, row in enumerate(observations)])
        elif self.kind == "draws":
            weights = weights == weights.max(1, keepdims=True)
        elif self.kind == "explores":
            weights = np.eye(masks.shape[1])[(weights if self.generator.random() < 0.1 else masks).argmax(1)]
        return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("kind", ["caches", "draws", "explores", "weighs"])
@pytest.mark.parametrize("game", [GAME, "pairing-hidden"])
def test_drawing_counting_and_caching_keep_working(kind, game):
    for seed in range(5):
        policy = Harmless(kind, seed)
        gymnasium.make(f"throwdown/{'Memory' if game == GAME else 'Pairing'}-v0", game=game, opponent=policy)
        assert policy.calls == 0  # Only a copy was tried.
    assert td.evaluate(game, policy, "random", games=10, optimum=False).games == 10
