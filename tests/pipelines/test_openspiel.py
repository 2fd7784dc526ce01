import copy
import pickle
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import cfr, expected_game_score, exploitability, ismcts, mcts, minimax
from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator

import throwdown_env as td
from tests.adapters.elsewhere import in_another_process
from tests.manual import examples_of, run_examples
from tests.matchup.tables import TABLE
from tests.pipelines.scripts import assert_beats_random
from tests.playing import assert_uniform
from tests.sealed.tables import Quirky, game_of
from tests.solvers.quirky import Erratic
from throwdown_env.adapters.openspiel import as_openspiel_policy, as_policy, load_game

GAMES = [
    "pairing",
    "pairing-hidden:reward=margin,shuffle=true",
    "pairing:n_pieces=1,deck_size=3",
    "pairing:hands=1 1 2.5/2.5 3 1,open_hands=false",
    "memory:n_rows=2,n_cols=3",
    "memory:n_rows=2,n_cols=2,n_players=3,history=true",
    "memory-no-recall:n_rows=2,n_cols=3,reward=win,stall_limit=2,first_player=1",
    "memory-solo:n_rows=2,n_cols=3",
    "memory-solo-no-recall:n_rows=2,n_cols=3,last_flip=true",
]
SMALL = "pairing-hidden:n_pieces=3,deck_size=4"


def random_decisions(state, rng):
    """Plays to the end, and yields before each decision."""
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            action = rng.choice(state.legal_actions())
            yield action
            state.apply_action(action)


def deal_of(game, state):
    """The reset options that give our own env the deal that chance made."""
    history = state.full_history()
    outcomes = [step.action for step in history if step.player < 0]
    settings = game.get_parameters()
    if "hands" in settings:
        n = settings["n_pieces"]
        return {"hands": np.reshape(outcomes, (2, n)) + 1} if outcomes else None
    n_cells = settings["n_rows"] * settings["n_cols"]
    cards = {flip.action: card.action for flip, card in pairwise(history) if card.player < 0}
    rest = [pair for pair in range(n_cells // 2) for _ in range(2 - list(cards.values()).count(pair))]
    layout = [cards[cell] if cell in cards else rest.pop() for cell in range(n_cells)]
    return {"layout": layout, "first_player": next(step.player for step in history if step.player >= 0)}


@pytest.mark.parametrize("name", [*GAMES, "memory", "sealed-six"])
def test_random_sim_test(name):
    pyspiel.random_sim_test(load_game(name), num_sims=2 if name == "memory" else 5, serialize=True, verbose=False)


@pytest.mark.parametrize("name", [*GAMES, SMALL, "sealed-six"])
def test_a_resampled_state_has_the_same_information_state_and_a_history_of_its_own(name):
    game, rng = load_game(name), random.Random(0)
    state = game.new_initial_state()
    for _ in random_decisions(state, rng):
        for seat in range(game.num_players()):
            twin, replayed = state.resample_from_infostate(seat, rng.random), game.new_initial_state()
            for action in twin.history():
                replayed.apply_action(action)
            assert twin.information_state_string(seat) == state.information_state_string(seat)
            assert (str(replayed), twin.returns()) == (str(twin), state.returns())


def test_resampling_is_uniform_during_the_deal_and_after():
    state, rng = load_game("pairing-hidden:n_pieces=3,deck_size=4").new_initial_state(), random.Random(0)
    for action, n_outcomes in [(0, 0), (1, 0), (2, 4), (0, 0), (1, 0), (2, 4), (0, 4), (1, 3)]:
        state.apply_action(action)
        if n_outcomes:
            twins = Counter(tuple(state.resample_from_infostate(0, rng.random).history()) for _ in range(1500))
            assert_uniform(twins.values(), n_outcomes)


def test_the_sealed_games_exploitability_is_openspiels():
    name = game_of(TABLE[:4, :4])
    game = load_game(name)
    policy = as_openspiel_policy(Quirky(0), game)
    expected = exploitability.exploitability(game, policy)
    assert td.exploit(name, Quirky(0)).exploitability == pytest.approx(expected)


def test_a_sealed_policy_comes_back_unless_it_reads_the_past():
    name = game_of(TABLE[:3, :3])
    game = load_game(name)
    back = as_policy(as_openspiel_policy(Quirky(0), game), game)
    assert td.exploit(name, back).best_response == pytest.approx(td.exploit(name, Quirky(0)).best_response)
    with pytest.raises(ValueError, match="holds no past"):
        td.exploit(name, as_policy(policies.TabularPolicy(game), game))


def test_sealed_choices_and_the_order_of_attackers_are_resampled_uniformly():
    state = load_game("sealed-six").new_initial_state()
    rng = random.Random(0)
    for action in (0, 0, 1, 1, 2, 2, 1):
        state.apply_action(action)
    twins = Counter(tuple(state.resample_from_infostate(1, rng.random).history()) for _ in range(200))
    assert_uniform(twins.values(), 4)


def test_the_sealed_game_needs_a_fixed_table():
    with pytest.raises(ValueError, match="only on a fixed one"):
        load_game("sealed")


def test_information_set_mcts_beats_random():
    game, rng, total = load_game("pairing-hidden:n_pieces=3,deck_size=4,reward=margin"), random.Random(0), 0
    generator = np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, generator), 2, 30, random_state=generator)
    bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, rng.random))  # Its own has no seed.
    for number in range(40):
        state, outcomes = game.new_initial_state(), random.Random(number // 2)
        while state.is_chance_node():
            state.apply_action(outcomes.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        first = state.clone()
        while not state.is_terminal():
            is_bots = state.current_player() == number % 2
            state.apply_action(int(bot.step(state)) if is_bots else rng.choice(state.legal_actions()))
        total += state.returns()[number % 2]
    assert total > 10
    bot.set_resampler(None)
    assert bot.step(first) in first.legal_actions()


def test_the_games_are_registered_with_our_defaults():
    assert pyspiel.load_game("throwdown_pairing").num_distinct_actions() == 7
    assert pyspiel.load_game("throwdown_memory(n_rows=2,n_players=3)").num_players() == 3


@pytest.mark.parametrize("name", GAMES)
def test_what_openspiel_collects_is_what_our_env_shows_and_pays(name):
    game, rng, env = load_game(name), random.Random(0), td.make(name)
    theirs = rl_environment.Environment(game, observation_type=rl_environment.ObservationType.OBSERVATION)
    theirs.seed(0)
    for _ in range(30):
        step, moves, collected = theirs.reset(), [], np.zeros(game.num_players())
        while not step.last():
            seat = step.current_player()
            action = rng.choice(step.observations["legal_actions"][seat])
            moves.append((seat, step.observations["info_state"][seat], action))
            step = theirs.step([action])
            collected += step.rewards
            assert step.last() or not any(step.rewards)  # Its agents would miss a reward paid outside their turns.
        env.reset(options=deal_of(game, theirs.get_state))
        paid = np.zeros(game.num_players())
        for seat, observation, action in moves:
            assert env.agent_selection == f"player_{seat}"
            assert env.last()[0]["observation"].tolist() == observation
            env.step(action)
            paid += list(env.rewards.values())
        assert all(env.terminations.values())
        assert collected == pytest.approx(paid)
        assert theirs.get_state.returns() == pytest.approx(paid)


@pytest.mark.slow
def test_its_cfr_finds_our_value_and_we_measure_its_policy_as_it_does():
    game = load_game(SMALL)
    solver = cfr.CFRPlusSolver(game)
    for _ in range(12):
        solver.evaluate_and_update_policy()
    found = solver.average_policy()
    theirs = exploitability.exploitability(game, found)
    assert theirs < 0.02
    assert td.exploit(SMALL, as_policy(found, game)).exploitability == pytest.approx(theirs, abs=1e-9)
    value = expected_game_score.policy_value(game.new_initial_state(), [found] * 2)[0]
    assert value == pytest.approx(td.solve(SMALL).value, abs=2 * theirs + 0.001)


@pytest.mark.parametrize(
    "name", [pytest.param(SMALL, marks=pytest.mark.slow), "pairing-hidden:n_pieces=2,deck_size=4,reward=margin"]
)
@pytest.mark.parametrize("agent", ["first", "random", "thrifty", "optimal"])
def test_its_exploitability_is_ours(name, agent):
    game = load_game(name)
    theirs = exploitability.exploitability(game, as_openspiel_policy(agent, game))
    assert theirs == pytest.approx(td.exploit(name, agent).exploitability, abs=1e-9)


@pytest.mark.parametrize(
    "name",
    [
        "pairing-hidden:n_pieces=2,deck_size=4,reward=margin",
        "pairing:n_pieces=3",
        pytest.param(SMALL, marks=pytest.mark.slow),
        pytest.param("pairing:n_pieces=3,deck_size=4", marks=pytest.mark.slow),
    ],
)
def test_the_exploitability_of_its_aggregated_policy_is_that_of_our_mixture(name):
    game = load_game(name)
    members = [Erratic(salt=1), "thrifty", Erratic(salt=2)]
    weights = [0.2, 0.5, 0.3]
    population = [as_openspiel_policy(member, game) for member in members]
    aggregated = PolicyAggregator(game).aggregate([0, 1], [population, population], [weights, weights.copy()])
    theirs = exploitability.exploitability(game, aggregated)
    assert theirs == pytest.approx(td.exploit(name, td.mixture(members, weights)).exploitability, abs=1e-9)


@pytest.mark.slow
def test_its_expectiminimax_finds_our_value():
    name = "pairing:n_pieces=3,deck_size=4,reward=margin"
    value, _ = minimax.expectiminimax(load_game(name).new_initial_state(), 100, None, 0)
    assert value == pytest.approx(td.solve(name).value)


@pytest.mark.parametrize("name", GAMES)
def test_a_policy_is_shown_the_state_that_it_would_see_in_openspiel(name):
    game, rng, shown = load_game(name), random.Random(1), []

    class Watching(policies.UniformRandomPolicy):
        def action_probabilities(self, state, player_id=None):
            shown.append(state)
            return super().action_probabilities(state)

    ours = as_policy(Watching(game), game)
    is_pairing = name.startswith("pairing")
    for _ in range(10):
        state = game.new_initial_state()
        for _ in random_decisions(state, rng):
            seen = state.information_state_tensor() if is_pairing else state.observation_tensor()
            ours.probabilities(np.array([seen]), np.array([state.legal_actions_mask()]))
            assert shown[-1].observation_tensor() == state.observation_tensor()
            assert shown[-1].legal_actions() == state.legal_actions()
            if is_pairing:
                assert shown[-1].information_state_string() == state.information_state_string()


@pytest.mark.parametrize("view", ["recall=true", "recall=false", "recall=false,last_flip=true"])
def test_a_memory_state_made_from_an_observation_deals_only_the_cards_that_are_left(view):
    name = f"memory-solo:n_rows=2,n_cols=4,{view}"
    env = td.make(name)
    env.reset(seed=0, options={"layout": [0, 0, 1, 1, 2, 2, 3, 3]})
    for cell in range(4):
        env.step(cell)
    state = load_game(name).new_initial_state()
    state.enter(env.observe("player_0")["observation"])
    state.apply_action(4)
    assert [chance for _, chance in state.chance_outcomes()] == [0.5, 0.5]


def test_a_policy_comes_back_to_a_tournament():
    game = load_game("memory:n_rows=2,n_cols=3")
    entrants = {"theirs": as_policy(policies.UniformRandomPolicy(game), game), "greedy": "greedy"}
    result = td.tournament("memory:n_rows=2,n_cols=3", entrants, games=100)
    assert [standing.agent for standing in result.ranking] == ["greedy", "theirs"]


@pytest.mark.parametrize("name", [*GAMES, "pairing:hands=1/2"])
@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_of_a_game_or_a_state_plays_on_alone(name, copied):
    game = copied(copied(load_game(name)))
    assert str(game) == str(load_game(name))
    state = game.new_initial_state()
    next(random_decisions(state, random.Random(0)))
    twin, before = copied(state), str(state)
    moves = list(random_decisions(twin, random.Random(1)))
    assert str(state) == before
    assert list(random_decisions(state, random.Random(1))) == moves
    assert (twin.history(), twin.returns()) == (state.history(), state.returns())
    assert twin.observation_tensor(0) == state.observation_tensor(0)


def test_a_solver_a_state_and_policies_work_in_another_process(tmp_path):
    name = "pairing-hidden:n_pieces=2,deck_size=3"
    game, batch = load_game(name), td.make_batch(name, n_games=4, seed=0, history=True)
    solver, state = cfr.CFRSolver(game), game.new_initial_state()
    solver.evaluate_and_update_policy()
    next(random_decisions(state, random.Random(0)))
    ours = [as_openspiel_policy(agent, game) for agent in ("thrifty", "random", "optimal")]
    it = solver, state, ours, as_policy(solver.average_policy(), game), (batch.observation, batch.action_mask)
    code = """[
        it[0].evaluate_and_update_policy(),
        it[0].average_policy().action_probability_array.tolist(),
        it[1].clone().information_state_string(),
        [policy.action_probabilities(it[1]) for policy in it[2]],
        it[3].probabilities(*it[4]).tolist(),
    ]"""
    assert in_another_process(code, it, tmp_path) == eval(code, {"it": it})


def test_an_illegal_action_is_refused():
    state = load_game("pairing:hands=1 2/2 1").new_initial_state()
    with pytest.raises(ValueError, match="action 3 is illegal"):
        state.apply_action(3)


@pytest.mark.slow
def test_the_script_beats_random():
    assert_beats_random("openspiel_cfr.py")


def test_the_manuals_example(tmp_path, monkeypatch):
    assert run_examples(examples_of("docs/pipelines.md", "OpenSpiel"), tmp_path, monkeypatch)
