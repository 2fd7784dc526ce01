"""Mean regret is the exact loss, and its interval covers that about 95% of the time."""

from itertools import combinations, product

import numpy as np
import pytest

import throwdown_env as td
from tests.own_agents import Counting, certain
from throwdown_env.support.statistics import regret_interval

OPEN = "pairing-open:n_pieces=3,deck_size=5,reward=margin"


class Slips:
    """Plays as `optimal`, but with probability `rate` at random. With a seed, it returns its draw."""

    def __init__(self, game, rate, seed=None):
        self.perfect, self.rate = td.make_agent("optimal", game), rate
        self.view, self.rng = self.perfect.view, None if seed is None else np.random.default_rng(seed)

    def probabilities(self, observations, masks):
        uniform = masks / masks.sum(1, keepdims=True)
        mixed = (1 - self.rate) * self.perfect.probabilities(observations, masks) + self.rate * uniform
        if self.rng is None:
            return mixed
        return certain((mixed / self.rng.exponential(size=mixed.shape)).argmax(1), masks)


def exact_return(game, agent):
    """Against `optimal`, over both seats: every line of play of every deal, without the oracle."""
    env, agents, total = td.make(game), [td.make_agent(each, game) for each in (agent, "optimal")], 0
    deals = list(product(combinations(range(1, env._game.deck_size + 1), env._game.n_pieces), repeat=2))
    for hands, seat in product(deals, range(2)):
        env.reset(options={"hands": hands})
        states, reach = env.get_state(), np.ones(1)
        while not states.terminated[0]:
            mover = agents[int(states.player[0] != seat)]
            probabilities = mover.probabilities(*states.observe(**mover.view).values())
            lines, actions = probabilities.nonzero()
            (states, rewards), reach = states[lines].step(actions), reach[lines] * probabilities[lines, actions]
            total += reach @ rewards[:, seat] / (2 * len(deals))
    return total


@pytest.mark.parametrize(
    ("game", "agent"),
    [(OPEN, "random"), ("pairing:n_pieces=4", "max"), ("pairing-hidden:n_pieces=3,deck_size=4", "first")],
)
def test_mean_regret_is_the_loss_to_optimal(game, agent):
    result = td.analyze(game, agent, games=40_000)
    within = (result.ci95[1] - result.ci95[0]) / 2
    assert within < 0.01 < result.regret
    assert result.regret == pytest.approx(-exact_return(game, agent), abs=1.5 * within + td.solve(game).gap)
    assert sum(result.by_kind.values()) == pytest.approx(result.regret)


@pytest.mark.parametrize("game", ["memory-solo:n_rows=2,n_cols=3", "memory-solo-no-recall:n_rows=2,n_cols=3"])
def test_alone_it_is_the_loss_to_the_optimum(game):
    """Random play clears three pairs in nine turns on average. One that keeps a hidden state does no better."""
    counting = Counting()
    result = td.analyze(game, counting, games=2000)
    assert result.ci95[0] < td.solve(game).value - (2 * 3 - 9) < result.ci95[1] < 1.1 * result.ci95[0]
    assert sum(count == 0 for count, _ in counting.notes) == 2000
    assert len(counting.notes) == round(result.decisions * 2000)


@pytest.mark.parametrize("settings", ["reward=win", "stall_limit=2"])
def test_in_memory_it_agrees_with_the_return_and_varies_less(settings):
    result = td.analyze(f"memory:n_rows=2,{settings}", "greedy", games=6000)
    assert result.return_ci95[0] < -result.regret < result.return_ci95[1]
    assert np.ptp(result.ci95) < np.ptp(result.return_ci95) / 2


@pytest.mark.parametrize("game", [OPEN, "pairing:n_pieces=1", "memory:n_rows=2,stall_limit=3", "memory-solo"])
def test_optimal_has_none(game):
    result = td.analyze(game, "optimal", games=100)
    assert (result.regret, result.ci95, result.mistake_rate, result.worst) == (0, (0, 0), 0, [])
    assert "Regret: 0 a game" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.5, 0.01], ids=["common mistakes", "rare mistakes"])
def test_the_interval_covers_the_exact_loss(rate):
    loss, agent = -exact_return(OPEN, Slips(OPEN, rate)), Slips(OPEN, rate, seed=0)
    results = [td.analyze(OPEN, agent, games=200, seed=seed) for seed in range(150)]
    assert np.mean([low <= loss <= high for low, high in (each.ci95 for each in results)]) >= 0.92
    assert np.mean([each.regret for each in results]) == pytest.approx(loss, rel=0.15)
    assert any(each.regret == 0 for each in results) == (rate < 0.1)


@pytest.mark.parametrize(
    ("rate", "costs", "base", "least", "most"),
    [
        (1, [0.5, 1, 4], 0, 0.935, 0.965),
        (0.1, [1], 0, 0.94, 0.975),
        (0.01, [0.1, 0.1, 1, 2], 0, 0.94, 1),
        (0.002, [1], 1e-4, 0.94, 1),
    ],
)
def test_coverage_for_costs_of_known_mean(rate, costs, base, least, most):
    rng, shape = np.random.default_rng(0), (2000, 300)
    samples = (rng.random(shape) < rate) * rng.choice(costs, shape) + base * rng.exponential(size=shape)
    low, high = np.transpose([regret_interval(sample, 1) for sample in samples])
    truth = rate * np.mean(costs) + base
    assert least <= np.mean((low <= truth) & (truth <= high)) <= most
    assert (low >= 0).all()


def test_with_no_cost_seen_the_upper_end_is_poissons():
    assert regret_interval(np.zeros(100), 2) == pytest.approx((0, -np.log(0.025) * 2 / 100))
    assert regret_interval(np.full(100, 1e-200), 0) == pytest.approx((1e-200, 1e-200), abs=0)
