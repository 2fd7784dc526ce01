"""Resampled and sampled states fit what a seat has seen, are uniform over the rest, and owe nothing to the truth."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests.playing import ODD_SIZES, assert_uniform, plain, random_actions
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

GAMES = [
    "pairing-open:shuffle=true",
    "pairing-hidden",
    "pairing-hidden:hands=3 1 3 2/2 2 1 2",
    "memory:n_rows=2",
    "memory-solo:n_rows=2",
    *ODD_SIZES,
]


def positions(game, seed, n_games=12):
    """Each step of some random games, and their ends."""
    states, rng = td.make_batch(game, n_games, seed).get_state(), np.random.default_rng(seed)
    yield states
    while not states.terminated.all():
        states, _ = states.step(random_actions(states.action_mask, rng))
        yield states


def after(game, options, actions):
    env = td.make(game)
    env.reset(seed=0, options=options)
    for action in actions:
        env.step(action)
    return env.get_state()


def view_with_recall(game, history):
    settings = resolve_game(game).view_settings
    return {name: value for name, value in (("history", history), ("recall", True)) if name in settings}


def assert_plays_to_a_proper_end(game, states):
    """Every pair is taken and every piece revealed once, so nothing was lost or doubled."""
    rng, resolved = np.random.default_rng(0), resolve_game(game)
    while not states.terminated.all():
        states, _ = states.step(random_actions(states.action_mask, rng))
    if game.startswith("memory"):
        seen = td.unflatten(states.observe(recall=True), game)
        assert (seen["faces"].sum(1) <= 2).all()
        assert (2 * states.points.sum(1) == seen["taken"].sum(1)).all()
        assert resolved.stall_limit == 2 or seen["taken"].all()
    elif game.startswith("sealed"):
        assert (np.sort(resolved.partners(states._rows)) == np.arange(resolved.n_pieces)).all()
        assert states.points.sum(1) == pytest.approx(resolved.n_pieces)
    elif game.startswith("matchup"):
        pairings = td.unflatten(states.observe(), game)["pairings"]
        assert (pairings.sum(1) == 1).all()
        assert (pairings.sum(2) == 1).all()
    else:
        seen = td.unflatten(states.observe(history=True), game)
        assert (seen["reveals"].sum(2) == 1).all()
        assert (seen["opponent_revealed"].sum((1, 2)) == resolved.n_pieces).all()
        assert (states.points.sum(1) <= resolved.n_pieces).all()


@pytest.mark.parametrize("game", GAMES)
def test_resampling_leaves_the_seats_observation_in_every_view(game):
    views = [view.view_flags for view in resolve_game(game).views.values()]
    for step, states in enumerate(positions(game, 0)):
        seat = [None, 0, resolve_game(game).n_seats - 1][step % 3]
        twins = states.resample(seat, step)
        for view in views:
            assert all(map(np.array_equal, *(each.observe(seat, **view).values() for each in (states, twins))))
        if step < 8:
            assert_plays_to_a_proper_end(game, twins)


@pytest.mark.parametrize("game", ["pairing-hidden", "pairing-hidden:shuffle=true", "pairing-open:shuffle=true"])
def test_the_opponents_slots_stay_true_to_its_new_hand(game):
    for states in positions(game, 1):
        twins = states.resample(0)
        old, new = (td.unflatten(each.observe(1, history=True), game) for each in (states, twins))
        for marks in ("first_offered", "revealed_slots"):
            assert plain(np.einsum("n...s,nsd->n...d", new[marks], new["hand"])) == plain(
                np.einsum("n...s,nsd->n...d", old[marks], old["hand"])
            )
        may_reveal = twins.observe(1)["action_mask"][:, :5]
        assert (may_reveal == new["unrevealed"])[may_reveal.any(1)].all()
        assert "shuffle" in game or (np.diff(new["hand"].argmax(2)) > 0).all()


def cards_of(states):
    return Counter(map(tuple, states._rows[:, states._game.columns.pair_numbers :][:, : states._game.n_cells].tolist()))


def hands_of(states):
    return Counter(map(tuple, td.unflatten(states.observe(1), states._game.name)["hand"].argmax(2).tolist()))


@pytest.mark.parametrize(
    ("game", "options", "actions", "outcomes", "n_outcomes"),
    [
        # Two known singles: the six other cells hold 0, 1, 2, 2, 3 and 3.
        ("memory-no-recall:n_rows=2", {"layout": [0, 1, 2, 3] * 2, "first_player": 1}, [0, 1], cards_of, 180),
        # The opponent has shown two pieces, and holds two of the other five.
        ("pairing-hidden:n_pieces=4,deck_size=7", {}, [0, 1, 2], hands_of, 10),
        ("pairing-hidden:n_pieces=3,deck_size=5,shuffle=true", {}, [0, 1, 2], hands_of, 3 * 6),
        ("pairing-open:n_pieces=3,shuffle=true", {}, [0, 1, 2], hands_of, 6),
        ("pairing-hidden:hands=1 2 3/3 1 2", {}, [0, 1, 2], hands_of, 1),
    ],
)
def test_draws_are_uniform_over_what_is_possible(game, options, actions, outcomes, n_outcomes):
    states = after(game, options, actions)[np.zeros(6000, int)]
    seen = states.observe(**{"recall": True} if game.startswith("memory") else {})
    resampled, sampled = outcomes(states.resample()), outcomes(td.sample_states(game, seen))
    assert set(resampled) == set(sampled) >= set(outcomes(states))
    assert len(resampled) == n_outcomes
    for counts in (resampled, sampled) if n_outcomes > 1 else ():
        assert_uniform(counts.values(), n_outcomes)


@pytest.mark.parametrize(
    ("game", "one", "other"),
    [
        (
            "memory:n_rows=2",
            ({"layout": [0, 1, 2, 3, 0, 1, 2, 3]}, [0, 1, 2]),
            ({"layout": [0, 1, 2, 2, 3, 3, 1, 0]}, [0, 1, 2]),
        ),
        *(
            (
                f"pairing-hidden:n_pieces=4,shuffle={shuffle}",
                ({"hands": ([1, 2, 3, 4], [1, 2, 4, 5])}, [0, 2, 3]),
                ({"hands": ([1, 2, 3, 4], [4, 5, 7, 8])}, [0, 0, 1]),
            )
            for shuffle in (False, True)
        ),
    ],
)
def test_the_true_hidden_cards_have_no_say(game, one, other):
    first, second = (after(game, *each)[[0] * 20] for each in (one, other))
    assert plain(first._rows) != plain(second._rows)
    assert plain(first.resample(seed=3)._rows) == plain(second.resample(seed=3)._rows)
    assert plain(first.resample(seed=3)._rows) != plain(first.resample(seed=4)._rows)


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("game", GAMES)
def test_sampled_states_fit_every_observation_of_a_mover(game, history):
    view = view_with_recall(game, history)
    seen = [states.observe(**view) for states in positions(game, 2, 6)]
    seen = {key: np.concatenate([each[key] for each in seen]) for key in seen[0]}
    states = td.sample_states(game, seen)
    assert all((rows == seen[key]).all() for key, rows in states.observe(**view).items())
    assert (states.terminated == ~seen["action_mask"].any(1)).all()
    assert_plays_to_a_proper_end(game, states)


def test_with_history_nothing_of_the_pairing_game_is_made_up():
    for reached in positions("pairing-open", 3):
        states = reached[~reached.terminated]
        assert plain(td.sample_states("pairing-open", states.observe(history=True))._rows) == plain(states._rows)


@settings(max_examples=80)
@given(
    st.sampled_from(GAMES), st.booleans(), st.integers(0, 12), st.lists(st.integers(0, 10**6), min_size=1, max_size=4)
)
def test_a_damaged_observation_is_refused_or_is_another_position(game, history, step, flipped):
    view = view_with_recall(game, history)
    states = [each for each, _ in zip(positions(game, 0, 1), range(step + 1), strict=False)][-1]
    observation = states.observe(**view)["observation"][0]
    entries = np.array(flipped) % len(observation)
    observation[entries] = 1 - observation[entries]
    sampled = None
    with suppress(InputError):
        sampled = td.sample_states(game, observation)
    if sampled is not None:
        assert plain(sampled.observe(**view)["observation"][0]) == plain(observation)
        assert_plays_to_a_proper_end(game, sampled)


def test_what_sample_states_refuses():
    memory, pairing = (td.make_batch(game, 2, seed=0).get_state() for game in ("memory-no-recall", "pairing"))
    seen = pairing.observe()["observation"]
    for game, observations, cause in [
        ("memory-no-recall", memory.observe(), "needs observations with recall"),
        ("memory", seen, "no view of it has 79"),
        ("pairing", pairing.observe(1), "observation 0 is not one that the seat to move can have in pairing"),
        ("pairing", seen * [[1], [np.nan]], "observation 1 is not"),
        ("pairing", seen[None], r"shape \(D,\) or \(N, D\)"),
        ("pairing", pairing, "array of numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            td.sample_states(game, observations)
    with pytest.raises(ValueError, match="seat"):
        pairing.resample(2)
