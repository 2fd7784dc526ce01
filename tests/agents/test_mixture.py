"""A mixture plays wherever an AGENT goes, with one member for each game and seat."""

import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.adapters.elsewhere import in_another_process
from tests.cli.running import json_of, text_of
from tests.own_agents import Counting, certain
from tests.solvers.quirky import Erratic
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.experiments.forgetting import forgetting
from throwdown_env.experiments.suites import Task

SMALL = "pairing-hidden:n_pieces=3,deck_size=4"
ONE_DEAL = "pairing:hands=5 1 8 3/2 7 4 6,reward=margin"
SMALL_BOARD = "memory:n_rows=2,n_cols=3"
POPULATION_FILE = """
import throwdown_env as td

class Even:
    def probabilities(self, observations, masks):
        return masks / masks.sum(1, keepdims=True)

population = td.mixture([Even(), "thrifty"], [1, 3])
"""


class Extreme:
    """It plays its lowest or its highest legal action, so each of its moves tells which of the two plays."""

    def __init__(self, is_high):
        self.is_high = is_high

    def probabilities(self, observations, masks):
        highest = masks.shape[1] - 1 - masks[:, ::-1].argmax(1)
        return certain(highest if self.is_high else masks.argmax(1), masks)


def low_or_high(weights=None):
    return td.mixture([Extreme(False), Extreme(True)], weights)


def test_an_agent_keeps_each_games_member_until_it_is_reset():
    batch = td.make_batch("pairing", 4000, seed=0)
    agent = td.make_agent(low_or_high([3, 1]), "pairing", seed=0)
    first = agent.act(batch.observe())
    assert np.mean(first == 4) == pytest.approx(0.25, abs=0.03)
    assert np.array_equal(agent.act(batch.observe()), first)
    agent.reset(np.arange(4000) < 2000)
    again = agent.act(batch.observe())
    assert np.array_equal(again[2000:], first[2000:])
    assert np.mean(again[:2000] != first[:2000]) == pytest.approx(2 * 0.25 * 0.75, abs=0.04)
    with pytest.raises(ValueError, match="keeps the member that it drew"):
        agent.probabilities(batch.observation, batch.action_mask)


def test_its_return_is_the_weighted_mean_of_its_members():
    members = [Extreme(False), Extreme(True)]
    each = [td.evaluate(ONE_DEAL, member, "max", games=4, optimum=False).mean_return for member in members]
    low, high = td.evaluate(ONE_DEAL, low_or_high([1, 3]), "max", games=4000, optimum=False).ci95
    assert low < np.average(each, weights=[1, 3]) < high
    assert high - low < abs(each[0] - each[1]) / 4


def test_the_other_seats_of_one_environment_draw_apart():
    env = gymnasium.make_vec("throwdown/Memory-v0", 400, n_players=3, seat=2, first_player=0, opponent=low_or_high())
    env.reset(seed=0)
    (opponent,) = env.unwrapped._learner.seating.players
    drawn = opponent.hidden_state.reshape(400, 3)
    has_moved = (drawn[:, :2] >= 0).all(1)
    assert np.mean(drawn[has_moved, 0] == drawn[has_moved, 1]) == pytest.approx(0.5, abs=0.1)


def observations_of(opponent, n_envs, n_threads=1):
    """What the learner sees over several games: (steps, games, D)."""
    env = gymnasium.make_vec(
        "throwdown/Pairing-v0", n_envs, deck_size=9, opponent=opponent, seat=1, n_threads=n_threads
    )
    observations, info = env.reset(seed=5)
    seen = [observations]
    for _ in range(25):
        observations, _, _, _, info = env.step(info["action_mask"].argmax(1))
        seen.append(observations)
    return np.array(seen)


def test_a_seed_repeats_it_with_any_batch_size_or_thread_count_and_the_deals_stay():
    mixture = td.mixture(["random", "thrifty", Extreme(True)])
    seen = observations_of(mixture, 40)
    assert np.array_equal(observations_of(mixture, 3), seen[:, :3])
    assert np.array_equal(observations_of(mixture, 40, n_threads=2), seen)
    hand = resolve_game("pairing:deck_size=9").layout.span("hand")
    against_one = observations_of("thrifty", 40)
    assert np.array_equal(against_one[..., hand], seen[..., hand])
    assert not np.array_equal(against_one, seen)


def test_an_environment_draws_anew_for_each_game():
    env = gymnasium.make("throwdown/Pairing-v0", opponent=low_or_high(), seat=1)
    openings = {env.reset(seed=0)[0].tobytes()}
    openings |= {env.reset()[0].tobytes() for _ in range(20)}
    assert len(openings) == 2


def test_a_copy_of_an_environment_goes_on_with_the_same_members():
    env = gymnasium.make_vec("throwdown/Pairing-v0", 50, opponent=low_or_high(), seat=1)
    _, info = env.reset(seed=0)
    actions = info["action_mask"].argmax(1)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = [env.step(actions)[0], env.step(actions + 1)[0]]
    for twin in twins:
        assert np.array_equal([twin.step(actions)[0], twin.step(actions + 1)[0]], expected)


@pytest.mark.parametrize(
    ("game", "members"),
    [
        ("pairing-hidden", ["ppo", "thrifty", td.picker_max]),
        ("pairing-hidden:history=true", ["ppo", "thrifty", "random"]),
        (SMALL, ["optimal", "thrifty", Erratic(history=True)]),
        ("matchup", ["ppo", "greedy"]),
        ("memory-no-recall", ["greedy", "forgetful", "optimal"]),
        ("memory:history=true", ["ppo", "greedy", "optimal"]),
        ("memory-solo-no-recall:last_flip=true", ["greedy", "random"]),
    ],
)
def test_in_the_shared_view_each_member_plays_as_it_does_alone(game, members):
    batch = td.make_batch(game, 30, seed=0)
    player = make_player(td.mixture(members), resolve_game(game))
    alone = [td.make_agent(member, game, seed=0) for member in members]
    slots = np.arange(30)
    for _ in range(7):
        shared = batch.observe(**player.view)
        for index, agent in enumerate(alone):
            player.hidden_state = np.full(30, index)
            expected = agent.probabilities(*batch.observe(**agent.view).values())
            assert player.probabilities(*shared.values(), slots) == pytest.approx(expected)
        batch.step(alone[0].act(batch.observe(**alone[0].view)))


def test_its_regret_is_the_weighted_mean_of_its_members():
    each = [td.analyze(ONE_DEAL, Extreme(is_high), games=4).regret for is_high in (False, True)]
    result = td.analyze(ONE_DEAL, low_or_high([1, 3]), games=2000)
    low, high = result.ci95
    assert low < np.average(each, weights=[1, 3]) < high
    assert high - low < abs(each[0] - each[1]) / 4
    # Nothing else is drawn here, so game by game the regret is what was lost to perfect play.
    assert result.regret == pytest.approx(-result.mean_return)
    assert {max(position.probabilities) for position in result.worst} == {1}


def test_a_mixture_of_perfect_players_has_no_regret():
    assert td.analyze("pairing:n_pieces=3", td.mixture(["optimal", "optimal"]), games=20).ci95 == (0, 0)


def test_it_enters_a_tournament_under_its_name():
    strong = td.mixture(["optimal", "thrifty"], [9, 1])
    strong.name = "strong"
    result = td.tournament(SMALL, [td.mixture(["first", "max"]), strong], games=400)
    assert [standing.agent for standing in result.ranking] == ["strong", "mixture"]


def test_the_recorder_measures_it_exactly(tmp_path):
    mixture = td.mixture([Erratic(), "thrifty"], [1, 2])
    with td.Recorder(SMALL, tmp_path / "run", budget=10) as run:
        run.log(10, mixture)
    recorded = np.genfromtxt(tmp_path / "run/metrics.csv", delimiter=",", names=True)
    assert recorded["exploitability"] == pytest.approx(td.exploit(SMALL, mixture).exploitability, abs=1e-4)


@pytest.mark.needs_torch
def test_train_takes_it_as_its_opponent(tmp_path):
    mixture = td.mixture(["max", Extreme(True)], [1, 2])
    run = td.train(SMALL, opponent=mixture, steps=1, seed=0, out=tmp_path / "run")
    assert run.evaluation.by_opponent[0].opponent == "mixture"


def test_it_plays_the_text_environment():
    env = td.make_text("pairing", opponent=low_or_high())
    first_messages = set()
    for seed in range(30):
        env.reset(seed)
        if env.agent_selection == "player_1":
            first_messages.add(env.last()[0])
    assert len(first_messages) == 2


@pytest.mark.slow
def test_a_file_names_it_in_every_command_and_it_travels_with_that_file(tmp_path):
    (tmp_path / "psro.py").write_text(POPULATION_FILE, encoding="utf-8")
    name = f"{tmp_path / 'psro.py'}:population"
    expected = td.exploit(SMALL, td.mixture(["random", "thrifty"], [1, 3])).exploitability
    assert json_of("exploit", SMALL, name)["exploitability"] == pytest.approx(expected)
    low, high = json_of("evaluate", SMALL, f"best_response:{name}", name)["ci95"]
    assert low < expected < high
    assert text_of("watch", SMALL, name, name, "--seed", 1)
    agent = td.make_agent(td.mixture([name, "first"]), SMALL, seed=0)
    seen = td.make_batch(SMALL, 50, seed=0).observe()
    elsewhere = in_another_process("it[0].act(it[1])", (agent, seen), tmp_path)
    assert np.array_equal(elsewhere, agent.act(seen))


def test_it_pickles_with_agents_among_its_members():
    mixture = td.mixture([td.make_agent("thrifty", SMALL), Erratic(), "max"], [3, 2, 1])
    twin = pickle.loads(pickle.dumps(mixture))
    assert td.evaluate(SMALL, twin, "random", games=200) == td.evaluate(SMALL, mixture, "random", games=200)


def test_a_player_lists_the_members_that_can_be_drawn():
    game = resolve_game(SMALL)
    inner = td.make_agent(td.mixture(["max", Erratic()]), SMALL)
    player = make_player(td.mixture([inner, "first", td.make_agent("thrifty", SMALL)], [1, 0, 1]), game)
    assert [member.name for member in player.members] == ["max", "Erratic", "thrifty"]
    assert [member.is_trusted for member in player.members] == [True, False, True]
    assert player.policy.weights == [0.5, 0.5, 1]
    assert make_player("thrifty", game).members == []


def test_in_memory_it_has_only_a_lower_bound():
    mixture = td.mixture(["random", "greedy"])
    with pytest.raises(ValueError, match=r"no exact figure exists for mixture: it has a hidden state.*estimate"):
        td.exploit(SMALL_BOARD, mixture)
    result = td.exploit(SMALL_BOARD, mixture, estimate=True, games=2000)
    told_the_member = np.mean([td.exploit(SMALL_BOARD, name).exploitability for name in ("random", "greedy")])
    assert result.is_lower_bound
    assert 0 < result.ci95[0] < told_the_member


def test_the_memory_suite_measures_where_it_forgets():
    task = Task("small", "memory-solo:n_rows=2,n_cols=3", 1, "regret_per_pair", games=500)
    assert set(forgetting(task, td.mixture(["greedy", "greedy"]))["chance"]) == {1}


@pytest.mark.parametrize(
    ("members", "weights", "cause"),
    [
        (["first", "max"], [1, -0.5], r"cannot be negative, and weights\[1\] is -0.5"),
        (["first", "max"], [0, 0], "all zero"),
        (["first", "max"], [1, 1, 1], "one weight for each of its 2 members, not 3"),
        (["first", "max"], [[1, 1], [1, 1]], r"shape \(2, 2\)"),
        (["first", "max"], [1, np.nan], "must be finite"),
        (["first", "max"], [1, np.inf], "must be finite"),
        (["first", "max"], {"first": 1, "max": 1}, "must be a list of numbers"),
        ([], None, "at least one member"),
        ("first", None, "must be a list of agents, not a str"),
        ({"first": 1, "max": 3}, None, "must be a list of agents, not a dict"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(members, weights, cause):
    with pytest.raises(ValueError, match=cause):
        td.mixture(members, weights)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (["first", Counting()], "Counting cannot be a member of a mixture: it has a hidden state"),
        (["first", td.text_agent(lambda messages: "")], "it gives text"),
        ([Extreme(True), Erratic(history=True)], "share one view.*Extreme plays on {'history': False} and Erratic on"),
        (["optimal", Extreme(True)], "share one view"),
        (["first", "thrity"], "did you mean 'thrifty'"),
    ],
)
def test_members_that_do_not_fit_are_refused(members, cause):
    with pytest.raises(ValueError, match=cause):
        td.make_agent(td.mixture(members), SMALL)


class Tossing:
    def __init__(self):
        self.generator = random.Random(0)

    def probabilities(self, observations, masks):
        return Extreme(self.generator.random() < 0.5).probabilities(observations, masks)


class DrawingAtTheStart:
    """A mixture as users wrote it by hand."""

    def __init__(self):
        self.generator = np.random.default_rng(0)

    def initial_state(self, n_games):
        return self.generator.random((n_games, 1)) < 0.5

    def step(self, observations, masks, state):
        low, high = (Extreme(is_high).probabilities(observations, masks) for is_high in (False, True))
        return np.where(state, high, low), state


@pytest.mark.parametrize("agent", [Tossing(), DrawingAtTheStart(), ["first", "max"]])
def test_the_refusal_of_a_population_made_by_hand_names_it(agent):
    with pytest.raises(ValueError, match=r"use td\.mixture"):
        td.exploit(SMALL, agent)


@pytest.mark.parametrize("game", [SMALL, "pairing:n_pieces=3", "matchup:n_pieces=3"])
def test_a_member_with_hidden_randomness_gets_no_exact_figure(game):
    with pytest.raises(ValueError, match="Tossing is not deterministic"):
        td.exploit(game, td.mixture(["first", Tossing()]))
