"""Memory's handcrafted agents: each move as described, and whole games as the known figures say."""

import random
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests import reference_rules
from tests.deals import deals
from tests.games.test_against_reference import last_flip_cases, memory_cases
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


def sweeps_cell(rules, previous_second):
    """The cell that `sweep` turns."""
    further_on = [cell for cell in rules.legal() if cell > previous_second]
    if rules.face_up is not None and further_on:
        return further_on[0]
    return rules.legal()[0]


@settings(max_examples=40)
@given(memory_cases() | last_flip_cases(), st.integers(0, 2**32))
def test_sweep_plays_as_described_in_every_seat_and_view(case, seed):
    rng = random.Random(seed)
    env = td.make(case.game)
    env.reset(seed=seed)
    rules = case.rules(deals(case.game, 1, seed)[0][0])
    agents = {seat: td.make_agent("sweep", case.game) for seat in env.possible_agents}
    previous_seconds = dict.fromkeys(env.possible_agents, 0)
    while not rules.over:
        seat = env.agent_selection
        action = agents[seat].act(env.observe(seat, **rng.choice(case.views)))
        assert action == sweeps_cell(rules, previous_seconds[seat])
        if rules.face_up is not None:
            previous_seconds[seat] = action
        env.step(action)
        rules.play(action)


def test_sweep_takes_as_many_turns_as_in_the_plain_rules_over_all_deals():
    turns = []
    for layout in set(permutations([0, 0, 1, 1, 2, 2])):
        rules = reference_rules.Memory(layout, first_player=0, n_players=1)
        previous_second = 0
        while not rules.over:
            rules.play(sweeps_cell(rules, previous_second))
            previous_second = sweeps_cell(rules, previous_second)
            rules.play(previous_second)
        turns.append(len(rules.flips) / 2)
    result = td.evaluate("memory-solo-no-recall:n_rows=2,n_cols=3", "sweep", games=5000, seed=0)
    assert result.mean_turns == pytest.approx(np.mean(turns), abs=4 * np.std(turns) / 5000**0.5)
    assert result.larger_views == {}


def test_sweep_keeps_to_a_narrower_mask():
    game = "memory-solo:n_rows=2,n_cols=3"
    env = td.make(game)
    env.reset(seed=0)
    agent = td.make_agent("sweep", game)
    for allowed, expected in ([0, 0, 1, 1, 0, 1], 2), ([1, 0, 0, 0, 1, 1], 4):
        action = agent.act(env.observe("player_0")["observation"], np.array(allowed))
        assert action == expected
        env.step(action)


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
