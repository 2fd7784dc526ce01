"""The kernels agree with the plain rules at every step, in every view."""

import random
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests import reference_rules
from tests.deals import deals
from tests.playing import legal
from tests.reference_encoding import flat, memory_parts, pairing_parts


def as_text(value):
    if isinstance(value, list):
        return "/".join(" ".join(map(repr, hand)) for hand in value)
    return str(value)


class Case:
    def __init__(self, **settings):
        self.settings = settings
        self.game = f"{self.kind}:" + ",".join(f"{key}={as_text(value)}" for key, value in settings.items())

    def __repr__(self):
        return self.game

    def given(self, *names):
        return {name: self.settings[name] for name in names if name in self.settings}


class PairingCase(Case):
    kind = "pairing"
    views = ({"history": False}, {"history": True})

    def rules(self, deal):
        hands = self.settings.get("hands", deal["hands"])
        return reference_rules.Pairing(hands, **self.given("open_hands", "reward"))

    def parts(self, rules, seat, view):
        fixed = self.settings.get("hands")
        deck = sorted({*fixed[0], *fixed[1]}) if fixed else list(range(1, self.settings["deck_size"] + 1))
        view = {"history": False} | self.given("history") | view
        return pairing_parts(rules.sees(seat, **view), deck, bool(fixed))

    def choose(self, rules, rng):
        return rng.choice(rules.legal())


class MemoryCase(Case):
    kind = "memory"

    @property
    def views(self):
        flags = product([False, True], repeat=2)
        views = [{"recall": recall, "history": history, "last_flip": False} for recall, history in flags]
        if self.settings.get("n_players") == 1:
            views.append({"recall": False, "history": False, "last_flip": True})
        return views

    def rules(self, deal):
        deal = deal | {key: seat for key, seat in self.given("first_player").items() if seat is not None}
        return reference_rules.Memory(**deal, **self.given("n_players", "stall_limit", "reward"))

    def parts(self, rules, seat, view):
        view = {"recall": True, "history": False} | self.given("recall", "history", "last_flip") | view
        return memory_parts(rules.sees(seat, **view), len(rules.layout), rules.stall_limit)

    def choose(self, rules, rng):
        # Peeking now and then keeps games short.
        if rules.face_up is not None and rng.random() < 0.3:
            return next(cell for cell in rules.legal() if rules.layout[cell] == rules.layout[rules.face_up])
        return rng.choice(rules.legal())


class StallingCase(MemoryCase):
    def choose(self, rules, rng):
        """Show the last cards once, then keep to the first two that differ."""
        if len(rules.flips) < 2:
            return rules.legal()[-1]
        up = None if rules.face_up is None else rules.layout[rules.face_up]
        return min(rules.legal(), key=lambda cell: rules.layout[cell] == up)


REWARDS = st.sampled_from(["win", "margin"])
VALUES = st.integers(-2, 3) | st.floats(allow_nan=False, allow_infinity=False)


@st.composite
def pairing_cases(draw):
    n = draw(st.integers(1, 8))
    if draw(st.booleans()):
        pieces = {"hands": [draw(st.lists(VALUES, min_size=n, max_size=n)) for _ in range(2)]}
    else:
        pieces = {"n_pieces": n, "deck_size": n + draw(st.integers(0, 5))}
    flags = {name: draw(st.booleans()) for name in ("shuffle", "open_hands", "history")}
    return PairingCase(**pieces, **flags, reward=draw(REWARDS))


@st.composite
def memory_cases(draw):
    n_rows, n_cols = draw(st.sampled_from([(1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (1, 8), (5, 2), (3, 4)]))
    n_players = draw(st.integers(1, 4))
    return draw(st.sampled_from([MemoryCase, MemoryCase, StallingCase]))(
        n_rows=n_rows,
        n_cols=n_cols,
        n_players=n_players,
        first_player=draw(st.none() | st.integers(0, n_players - 1)),
        recall=draw(st.booleans()),
        history=draw(st.booleans()),
        stall_limit=draw(st.sampled_from([2, 3, 4, 9])),
        reward=draw(REWARDS),
    )


@st.composite
def last_flip_cases(draw):
    case = draw(memory_cases())
    alone = {"n_players": 1, "first_player": None, "recall": False, "history": False, "last_flip": True}
    return type(case)(**case.settings | alone)


CASES = pairing_cases() | memory_cases() | last_flip_cases()
SEEDS = st.integers(0, 2**32)


def assert_shows(case, observation, rules, seat, view):
    expected = case.parts(rules, seat, view)
    if not np.array_equal(observation, flat(expected)):
        for name, part in td.unflatten(observation, case.game).items():
            np.testing.assert_array_equal(part, expected[name], f"{name} for seat {seat} in view {view}")
        pytest.fail("the parts are right, but not their order")


def assert_env_matches(case, env, rules):
    assert env.terminations == dict.fromkeys(env.possible_agents, rules.over)
    assert not any(env.truncations.values())
    assert rules.over or env.agent_selection == f"player_{rules.mover}"
    for seat, agent in enumerate(env.possible_agents):
        assert env.infos[agent]["points"] == rules.points[seat]
        for view in ({}, *case.views):
            observed = env.observe(agent, **view)
            assert_shows(case, observed["observation"], rules, seat, view)
            assert legal(observed["action_mask"]) == (rules.legal() if seat == rules.mover else [])


def play_env(case, env, rules, rng):
    assert_env_matches(case, env, rules)
    while not rules.over:
        action = case.choose(rules, rng)
        env.step(action)
        assert list(env.rewards.values()) == pytest.approx(rules.play(action))
        assert_env_matches(case, env, rules)
    return rules


def play_batch(case, n_games, seed, n_deals):
    """Until any game has played all of its deals."""
    rng = random.Random(seed)
    waiting = [[case.rules(deal) for deal in each] for each in deals(case.game, n_games, seed, n_deals)]
    batch = td.make_batch(case.game, n_games, seed)
    while all(waiting):
        games = [each[0] for each in waiting]
        assert batch.player.tolist() == [rules.mover for rules in games]
        for view in ({}, *case.views):
            observed = batch.observe(**view)
            for index, rules in enumerate(games):
                observation = observed["observation"] if view else batch.observation
                assert_shows(case, observation[index], rules, rules.mover, view)
                assert legal(observed["action_mask"][index]) == legal(batch.action_mask[index]) == rules.legal()
        actions = [case.choose(rules, rng) for rules in games]
        rewards, done = batch.step(np.array(actions))
        expected = [rules.play(action) for rules, action in zip(games, actions, strict=True)]
        assert rewards == pytest.approx(np.array(expected))
        assert done.tolist() == [rules.over for rules in games]
        for index in np.flatnonzero(done):
            waiting[index].pop(0)


@settings(max_examples=150)
@given(CASES, SEEDS)
@example(PairingCase(n_pieces=1, deck_size=1), 0)
@example(PairingCase(hands=[[2, 2, 2, 2], [2, 2, 2, 2]]), 0)
@example(PairingCase(hands=[[2**53, 2**53 + 1], [2**53 + 1, 2**53]]), 0)
@example(MemoryCase(n_rows=1, n_cols=2, stall_limit=2**15), 0)
@example(MemoryCase(n_rows=2, n_cols=2, n_players=64, reward="win"), 0)
def test_the_aec_env_follows_the_rules(case, seed):
    env = td.make(case.game)
    for number, deal in enumerate(deals(case.game, 1, seed, 2)[0]):
        env.reset(seed=None if number else seed)
        play_env(case, env, case.rules(deal), random.Random(seed + number))


@settings(max_examples=100)
@given(CASES, SEEDS)
@example(PairingCase(n_pieces=1, deck_size=4), 0)
@example(MemoryCase(n_rows=1, n_cols=2, n_players=3), 0)
@example(MemoryCase(n_rows=4, n_cols=4), 0)
def test_a_batch_follows_the_rules_from_deal_to_deal(case, seed):
    play_batch(case, n_games=2, seed=seed, n_deals=3)


@settings(max_examples=40)
@given(CASES, SEEDS)
def test_reset_options_lay_the_given_game(case, seed):
    deal = deals(case.game, 1, seed)[0][0]
    env = td.make(case.game)
    env.reset(seed=seed + 1, options=deal)
    play_env(case, env, case.rules(deal), random.Random(seed))


def test_the_largest_hands_follow_the_rules():
    case = PairingCase(n_pieces=64, deck_size=256, reward="margin")
    deal = {"hands": [list(range(256, 192, -1)), list(range(1, 257, 4))]}
    env = td.make(case.game)
    env.reset(seed=0, options=deal)
    play_env(case, env, case.rules(deal), random.Random(0))


@pytest.mark.parametrize(("n_players", "points"), [(2, [512, 0]), (1, [512])])
def test_the_largest_board_follows_the_rules(n_players, points):
    case = MemoryCase(n_rows=32, n_cols=32, symbols=64, n_players=n_players)
    deal = {"layout": [cell // 2 for cell in range(1024)], "first_player": n_players - 1}
    env, rules = td.make(case.game), case.rules(deal)
    env.reset(seed=0, options=deal)
    for cell in [1023, 0, *range(1024)]:
        env.step(cell)
        rules.play(cell)
    assert rules.points == points
    assert_env_matches(case, env, rules)


def test_ages_stop_at_255_and_a_stall_terminates():
    case = StallingCase(n_rows=2, n_cols=4, history=True, stall_limit=140)
    deal = {"layout": [0, 1, 2, 3, 0, 1, 2, 3], "first_player": 0}
    env = td.make(case.game)
    env.reset(seed=0, options=deal)
    rules = play_env(case, env, case.rules(deal), None)
    assert rules.idle_turns == 140
    assert rules.sees(0, recall=True, history=True)["age"][7] == 255


@pytest.mark.parametrize("history", [False, True])
def test_a_batch_follows_a_long_stall(history):
    play_batch(StallingCase(n_rows=2, n_cols=4, history=history, stall_limit=140), 1, seed=0, n_deals=1)


def test_the_default_stall_limit_is_twenty_turns_a_pair():
    case = StallingCase(n_rows=2, n_cols=3)
    deal = {"layout": [0, 1, 2, 0, 1, 2], "first_player": 0}
    env = td.make(case.game)
    env.reset(seed=0, options=deal)
    assert play_env(case, env, case.rules(deal), None).idle_turns == 60


@pytest.mark.parametrize(
    "case",
    [
        PairingCase(n_pieces=3, deck_size=4),
        MemoryCase(n_rows=2, n_cols=3, n_players=3),
        MemoryCase(n_rows=2, n_cols=3, n_players=1),
    ],
    ids=repr,
)
def test_unflatten_names_and_shapes_the_parts_of_every_view(case):
    rules = case.rules(deals(case.game, 1, seed=0)[0][0])
    for view in case.views:
        expected = case.parts(rules, 0, view)
        one = td.unflatten(flat(expected), case.game)
        many = td.unflatten(np.tile(flat(expected), (5, 2, 1)), case.game)
        assert list(one) == list(many) == list(expected)
        for name, part in expected.items():
            assert np.array_equal(one[name], part)
            assert np.array_equal(many[name][4, 1], part)
