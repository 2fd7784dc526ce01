"""Memory's action values, `optimal`, and the kinds of mistake."""

import itertools
import pickle
from functools import cache

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import is_over, legal, random_actions
from tests.solvers import memory_search
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.solving import regrets
from throwdown_env.games.memory.solvers.positions import N_COLUMNS


@cache
def oracle_of(game):
    return solver_of(resolve_game(game)).oracle()


def after(game, flips):
    """The state row and the mask, as batches of one. Face f lies in the cells 2f and 2f + 1."""
    env = td.make(game)
    env.reset(options={"layout": np.arange(env.action_space("player_0").n) // 2, "first_player": 0})
    for cell in flips:
        env.step(cell)
    return env._state[None].copy(), env.action_masks()[None].copy()


@pytest.mark.parametrize(
    "game",
    [
        "memory-solo:n_rows=2,n_cols=3,stall_limit=2",
        "memory-solo-no-recall:n_rows=2,n_cols=3,stall_limit=3",
        "memory:n_rows=2,n_cols=4,stall_limit=2",
        "memory-no-recall:n_rows=2,n_cols=3,stall_limit=3",
        "memory:n_rows=2,n_cols=4,stall_limit=2,reward=win",
        "memory:n_rows=2,n_cols=3,stall_limit=3,reward=win",
        "memory:n_rows=2,n_cols=3,stall_limit=5,reward=win",
    ],
)
def test_every_flip_is_worth_what_a_search_finds(game):
    env, rng = td.make(game), np.random.default_rng(0)
    worth, n_costly = memory_search.searcher(game.replace("-no-recall", "")), 0
    for _ in range(10):
        layout, flips = (rng.permutation(env.action_space("player_0").n) // 2).tolist(), []
        env.reset(options={"layout": layout, "first_player": 0})
        while not is_over(env):
            mask, sign = env.action_masks(), 1 if env.agent_selection == "player_0" else -1
            exact = [sign * worth(layout, flips, cell) if is_legal else np.nan for cell, is_legal in enumerate(mask)]
            found = oracle_of(game).values(env._state[None], mask[None])[0]
            assert found == pytest.approx(exact, abs=1e-12, nan_ok=True)
            n_costly += (regrets(found, 1e-9) > 0).sum()
            flips.append(int(random_actions(mask, rng)))
            env.step(flips[-1])
        assert np.isnan(oracle_of(game).values(env._state[None], env.action_masks()[None])).all()
    assert n_costly > 50


def test_a_pass_that_ends_the_game_is_worth_the_score_as_it_stands():
    game = "memory:n_rows=2,n_cols=2,stall_limit=2"
    assert oracle_of(game).hint_values(*after(game, [0, 2, 0, 2, 0]))[0, 2] == 0


@pytest.mark.parametrize("settings", ["reward=win", "reward=margin", "n_players=1"])
def test_on_a_larger_board_no_flip_is_better_than_the_induction_assumes(settings):
    """It has perfect play take every known pair at once, and never begin with a known card but to pass."""
    n, oracle = 24, oracle_of(f"memory:n_rows=6,n_cols=8,{settings}")
    counts = np.argwhere(np.indices((n + 1,) * 4).sum(0) <= n)
    counts = counts[counts[:, :3].any(1)]
    positions = np.zeros((len(counts), N_COLUMNS), np.int64)
    positions[:, :4] = counts
    u, k, p, own = counts.T
    table = oracle._turn_values
    column = table.max_lead + np.clip(2 * own - (n - u - k - p) + p, -table.max_lead, table.max_lead)
    assumed = table.by_row[table.starts[2 * u + k] + u, column] + p * (settings != "reward=win")
    assert np.abs(oracle.by_kind(positions).max(1) - assumed).max() < 1e-12


@pytest.mark.parametrize(("noise", "expected"), [(0, 3.607015), (0.1, 2.851103), (1, -47.999804)])
def test_alone_the_regrets_add_up_to_the_known_loss(noise, expected):
    """For `greedy` with this chance of any legal cell. A position is (u, k, p, points, stall, up, is_new)."""
    oracle = oracle_of("memory-solo")

    def second_flips(u, k, p, stall, is_matched, is_new):
        """By kind: how many cells lead to each next turn."""
        unseen = {(u, k - 1, p, 0): 1 - is_matched, (u, k - 1, p + 1, 0): k - 1 + is_matched}
        passed = u, k, p, 0 if is_new else stall + 1
        known = [{passed: k - 1 + is_matched}, {passed: 2 * (p - is_matched)}]
        return [unseen | {(u - 1, k + 1, p, 0): 2 * u}, *known, {(u, k, p - 1, 0): is_matched}]

    @cache
    def regret(u, k, p, stall, up=0, is_new=0):
        if u + k + p == 0 or stall == 160:
            return 0
        firsts = [{(u - 1, k + 1, p, stall, 1, 1): 2 * u, (u, k - 1, p + 1, stall, 2, 1): k}]
        firsts += [{(u, k, p, stall, 1, 0): k}, {(u, k, p, stall, 2, 0): 2 * p}, {}]
        following = second_flips(u, k, p, stall, up - 1, is_new) if up else firsts
        values = oracle.by_kind(np.array([[u, k, p, 8 - u - k - p, stall, up, is_new]]))[0].tolist()
        cells = [sum(each.values()) for each in following]
        wanted = [2 * (p > 0), 0, 3][up]
        return sum(
            count
            * (noise / sum(cells) + (kind == wanted) * (1 - noise) / cells[wanted])
            * (max(values) - values[kind] + regret(*position))
            for kind, each in enumerate(following)
            for position, count in each.items()
            if count and (noise or kind == wanted)
        )

    for u, k, p in itertools.product(range(9), repeat=3):  # From the end, or the calls would nest too deep.
        for stall in range(159 * (noise > 0 and k + p > 1), -1, -1) if u + k + p <= 8 else ():
            regret(u, k, p, stall)
    assert td.solve("memory-solo").value - regret(8, 0, 0, 0) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    "game",
    [
        "memory:stall_limit=4",
        "memory-solo",
        "memory:reward=win,stall_limit=2",
        "memory:n_rows=2,n_cols=5,reward=win,stall_limit=3,history=true",
    ],
)
def test_optimal_has_no_regret_whatever_was_played_before_its_turn(game):
    batch, rng = BatchState(resolve_game(game), 500), np.random.default_rng(0)
    agent = pickle.loads(pickle.dumps(td.make_agent("optimal", game, seed=0)))
    batch.seed(0)
    batch.deal(games := batch.all_games)
    while len(games := games[~batch.over[games]]):
        is_its_turn = rng.random(len(games)) < 0.3
        for _ in range(2):
            observations, masks = batch.observe(batch.game, games), batch.masks[games]
            costs = regrets(oracle_of(game).values(batch.states[games], masks), 1e-9)
            assert not np.nansum((agent.probabilities(observations, masks) * costs)[is_its_turn])
            actions = np.where(is_its_turn, agent.act(observations, masks), random_actions(masks, rng))
            batch.move(games, actions, np.zeros((batch.n_games, batch.game.n_seats)))


def test_optimal_gives_probabilities_for_observations_that_no_game_has():
    rng, agent = np.random.default_rng(0), td.make_agent("optimal", "memory:reward=win")
    observations = rng.random((2000, 188)) < rng.random((2000, 1)) ** 3
    observations[:, 178] = True  # It is to move.
    assert agent.probabilities(observations, np.ones((2000, 16))).sum(1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "flips", "cell", "kind"),
    [
        ("n_cols=3", [0, 2, 1], 4, "missed a known match"),
        ("n_cols=3", [0, 2, 1], 2, "missed a known match"),
        ("n_cols=3", [0, 2, 4, 1], 2, "left a known pair on the board"),
        ("n_cols=5", [0, 2, 4, 6], 8, "should have passed"),
        ("n_cols=5", [0, 2, 4, 6, 0], 8, "should have passed"),
        ("n_cols=6,reward=win,stall_limit=2", [0, 2, 10, 11, 4, 1, 0, 2], 6, "should have passed"),
        ("n_cols=2", [0, 2, 0], 2, "should not have passed"),
        ("n_cols=4", [0, 2, 4], 6, "turned a new card where a known one was safer"),
        ("n_cols=2", [0, 2], 0, "turned a known card where a new one was better"),
        ("n_cols=4,n_players=1", [0, 2, 4], 0, "turned a known card where a new one was better"),
    ],
)
def test_the_kinds_of_mistake(settings, flips, cell, kind):
    game = f"memory:n_rows=2,{settings}"
    rows, masks = after(game, flips)
    values = oracle_of(game).values(rows, masks)
    assert cell in legal(regrets(values[0], 1e-9) > 0)
    assert oracle_of(game).mistake_kinds[oracle_of(game).mistakes(rows, values)[0, cell]] == kind


@pytest.mark.parametrize("settings", ["n_players=1", "reward=margin", "reward=win", "reward=win,stall_limit=4"])
def test_optimal_makes_no_mistake_in_positions_of_random_play(settings):
    game = f"memory:n_rows=3,n_cols=4,{settings}"
    batch, oracle, rng = td.make_batch(game, 500, seed=0), td.make_oracle(game), np.random.default_rng(0)
    optimal, random = td.make_agent("optimal", game, 0), td.make_agent("random", game, 0)
    for _ in range(40):  # Each turn is by one of them.
        by_optimal = rng.random(500) < 0.5
        for _ in range(2):
            best, values = optimal.act(batch.observe()), oracle.action_values(batch.get_state())
            assert (np.nanmax(values, 1) - values[np.arange(500), best])[by_optimal].max() < 1e-9
            batch.step(np.where(by_optimal, best, random.act(batch.observe())))
