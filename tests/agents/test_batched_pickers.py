"""Inside an environment, pickers are asked what the rules say, and the batched ones answer alike."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests import reference_rules
from tests.own_agents import picker_last


@st.composite
def games(draw):
    """GAME text, the deck, the hands, and whether they are open."""
    n, open_hands = draw(st.integers(1, 7)), draw(st.booleans())
    if draw(st.booleans()):
        hands = [draw(st.lists(st.sampled_from([-1, 0.5, 2, 3, 8]), min_size=n, max_size=n)) for _ in "ab"]
        deck = sorted({*hands[0], *hands[1]})
        pieces = "hands=" + "/".join(" ".join(map(str, hand)) for hand in hands)
    else:
        deck = list(range(1, n + draw(st.integers(1, 5))))
        hands = [draw(st.permutations(deck))[:n] for _ in "ab"]
        pieces = f"n_pieces={n},deck_size={len(deck)}"
    return f"pairing:{pieces},open_hands={open_hands},history={draw(st.booleans())}", deck, hands, open_hands


def question(rules, deck):
    """The arguments that a picker is due, and the action that each index stands for."""
    offer = tuple(map(rules.value, rules.offer))
    if len(offer) == 2:
        return ((rules.value(rules.active),), offer, "pair", None), rules.legal()
    first = [slot for _, slot in rules.offer]
    slots = sorted(rules.legal() + first)
    facing = [rules.value(rules.active)] if rules.active else sorted(rules.hands[1]) if rules.open_hands else deck
    hand = tuple(rules.hands[rules.mover][slot] for slot in slots)
    return (hand, tuple(facing), "reveal", slots.index(first[0]) if first else None), slots


def positions(case, seed):
    game, deck, hands, open_hands = case
    env, rules, rng = td.make(game), reference_rules.Pairing(hands, open_hands), random.Random(seed)
    env.reset(options={"hands": hands})
    while not rules.over:
        yield env.observe(env.agent_selection), *question(rules, deck)
        action = rng.choice(rules.legal())
        env.step(action)
        rules.play(action)


@settings(max_examples=150)
@given(games(), st.integers(0, 2**32))
def test_the_batched_pickers_agree_with_the_functions(case, seed):
    asked = list(positions(case, seed))
    batch = {key: np.array([observed[key] for observed, _, _ in asked]) for key in ("observation", "action_mask")}
    for name in ("first", "max", "just_max", "thrifty"):
        function = getattr(td, f"picker_{name}")
        expected = [actions[function(*arguments)] for _, arguments, actions in asked]
        assert td.make_agent(name, case[0]).act(batch).tolist() == expected, name
        assert td.make_agent(function, case[0]).act(batch).tolist() == expected, name


@settings(max_examples=60)
@given(games(), st.integers(0, 2**32))
def test_what_a_users_picker_is_handed_in_an_environment(case, seed):
    calls = []

    def spy(active, revealed, type="pair", exclude=None):
        calls.append((active, revealed, type, exclude))
        return picker_last(active, revealed, type, exclude)

    agent = td.make_agent(spy, case[0])
    for observed, arguments, actions in positions(case, seed):
        assert agent.act(observed) == actions[picker_last(*arguments)]
        assert calls == [arguments]
        calls.clear()


def test_what_a_users_picker_is_handed_in_pairing_game():
    calls = []

    def spy(active, revealed, type="pair", exclude=None):
        calls.append((active, revealed, type, exclude))
        return td.picker_first(active, revealed, type, exclude)

    assert td.pairing_game([3, 1, 2], [6, 0.5, 5], spy, spy) == (1, 2)
    assert calls == [
        ((3, 1, 2), (6, 0.5, 5), "reveal", None),  # the opponent's hand as given, not sorted
        ((6, 0.5, 5), (3,), "reveal", None),
        ((6, 0.5, 5), (3,), "reveal", 0),
        ((3,), (6, 0.5), "pair", None),
        ((1, 2), (0.5,), "reveal", None),
        ((1, 2), (0.5,), "reveal", 0),
        ((0.5,), (1, 2), "pair", None),
    ]


@pytest.mark.parametrize(("name", "slot"), [("first", 0), ("max", 1), ("just_max", 1), ("thrifty", 1)])
def test_the_ends_of_the_largest_deck(name, slot):
    game = "pairing:n_pieces=3,deck_size=256"
    env = td.make(game)
    env.reset(options={"hands": ([255, 1, 2], [1, 256, 255])})
    env.step(0)
    assert td.make_agent(name, game).act(env.observe("player_1")) == slot
