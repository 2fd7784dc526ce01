"""Memory's handcrafted agents: each move as described, and whole games as the known figures say."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests import reference_rules
from tests.playing import legal


def wanted_cells(rules, span):
    """The cells that `forgetful` may turn; with no span, `greedy`."""
    ages = rules.sees(rules.mover, recall=True, history=True)["age"]
    known = [cell for cell in ages if cell not in rules.taken and (span is None or ages[cell] < span)]
    faces = [rules.layout[cell] for cell in known]
    paired = [cell for cell in known if faces.count(rules.layout[cell]) == 2]
    if rules.face_up is not None:
        paired = [c for c in paired if c != rules.face_up and rules.layout[c] == rules.layout[rules.face_up]]
    if paired:
        return sorted(paired) if span is None else [max(paired, key=ages.get)]
    return [cell for cell in rules.legal() if cell not in known]


@settings(max_examples=40)
@given(st.sampled_from([None, 0, 1, 2, 6, 255]), st.booleans(), st.integers(0, 2**32))
def test_each_move_is_uniform_over_the_cells_described(span, recall, seed):
    game, rng = f"memory:n_rows=2,n_cols=5,recall={recall}", random.Random(seed)
    deal = {"layout": [card // 2 for card in rng.sample(range(10), 10)], "first_player": 0}
    agent = td.make_agent("greedy" if span is None else f"forgetful:span={span}", game)
    env, rules = td.make(game), reference_rules.Memory(**deal)
    env.reset(options=deal)
    while not rules.over:
        observed = env.observe(env.agent_selection, **agent.view)
        probabilities = agent.probabilities(observed["observation"], observed["action_mask"])
        cells = wanted_cells(rules, span)
        assert legal(probabilities) == cells
        assert probabilities[cells] == pytest.approx(1 / len(cells))
        action = rng.choice(rules.legal())  # Random play leaves known pairs lying.
        env.step(action)
        rules.play(action)


def first_returns(game, names, n_games):
    """Seat 0's return in each first game: the games that finish soonest would be a biased sample."""
    batch = td.make_batch(game, n_games, seed=0)
    agents = [td.make_agent(name, game, seed=seat) for seat, name in enumerate(names)]
    returns, playing = np.zeros(n_games), np.ones(n_games, bool)
    while playing.any():
        actions = np.choose(batch.player, [agent.act(batch.observe(**agent.view)) for agent in agents])
        rewards, done = batch.step(actions)
        returns += rewards[:, 0] * playing
        playing &= ~done
    return returns


def assert_mean(samples, figure, figure_error=0.0):
    assert samples.mean() == pytest.approx(figure, abs=4 * samples.std() / len(samples) ** 0.5 + figure_error)


@pytest.mark.parametrize(
    ("agent", "n_cols", "turns", "error"),
    [
        ("random", 2, 2**2, 0),
        ("random", 8, 8**2, 0),
        ("greedy", 1, 1, 0),
        ("greedy", 2, 8 / 3, 0),
        ("greedy", 3, 13 / 3, 0),
        ("greedy", 4, 622 / 105, 0),
        ("greedy", 8, 558242 / 45045, 0),
        ("forgetful", 8, 16.13, 0.02),
    ],
)
def test_turns_alone(agent, n_cols, turns, error):
    returns = first_returns(f"memory-solo:n_rows=2,n_cols={n_cols}", [agent], 5000)
    assert_mean(2 * n_cols - returns, turns, error)


def test_the_margin_of_forgetful_against_greedy():
    assert_mean(first_returns("memory", ["forgetful", "greedy"], 5000), -4.53, 0.03)
