"""Games that differ only in what a seat may not know look the same to that seat."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import throwdown_env as td
from tests.playing import is_over, legal, plain, random_moves
from throwdown_env.core.registry import spec_of

SEEDS = st.integers(0, 2**32)


def shown(env, seat, **view):
    agent = f"player_{seat}"
    scene = spec_of(env._game).scene(env._game, env._state, seat)  # All that a picture is painted from.
    return plain([env.observe(agent), env.observe(agent, **view), env.infos[agent], env.render(seat), repr(scene)])


def replayed(game, options, actions, seed=0):
    env = td.make(game, render_mode="ansi")
    env.reset(seed=seed, options=options | {"face_seed": 0})
    for action in actions:
        env.step(action)
    return env


@settings(max_examples=40)
@given(st.integers(2, 6), st.integers(0, 1), st.booleans(), SEEDS)
def test_pairing_hides_the_opponents_slots_and_hidden_pieces(n, seat, open_hands, seed):
    game, rng = f"pairing:n_pieces={n},deck_size=12,open_hands={open_hands}", np.random.default_rng(seed)
    hands = [(rng.permutation(12)[:n] + 1).tolist() for _ in range(2)]
    env = replayed(game, {"hands": hands}, [])
    other, moves, spent = 1 - seat, [], []
    for action in random_moves(env, rng):
        theirs = list(hands[other])
        if not open_hands:
            unused = [piece for piece in rng.permutation(12) + 1 if piece not in [theirs[s] for s in spent]]
            theirs = [piece if slot in spent else unused.pop() for slot, piece in enumerate(theirs)]
        order = rng.permutation(n).tolist()
        twin_hands = {seat: hands[seat], other: [theirs[slot] for slot in order]}
        twin_moves = [order.index(move) if is_their_reveal else move for move, is_their_reveal in moves]
        twin = replayed(game, {"hands": [twin_hands[0], twin_hands[1]]}, twin_moves, seed=1)
        assert shown(twin, seat, history=True) == shown(env, seat, history=True)
        moves.append((action, env.agent_selection == f"player_{other}" and action < n))
        spent = [move for move, is_their_reveal in moves if is_their_reveal]


@settings(max_examples=30)
@given(st.integers(1, 3), st.booleans(), SEEDS)
def test_memory_hides_the_cards_that_nobody_has_turned(n_players, recall, seed):
    game, rng = f"memory:n_rows=3,n_cols=4,n_players={n_players},recall={recall}", np.random.default_rng(seed)
    layout = rng.permutation(12) // 2
    env = replayed(game, {"layout": layout, "first_player": 0}, [])
    moves = []
    for action in random_moves(env, rng):
        unseen = [cell for cell in range(12) if cell not in moves]
        if len(unseen) < 2:
            break
        other = layout.copy()
        other[unseen] = rng.permutation(layout[unseen])
        twin = replayed(game, {"layout": other, "first_player": 0}, moves, seed=1)
        for seat in range(n_players):
            assert shown(twin, seat, recall=True, history=True) == shown(env, seat, recall=True, history=True)
        moves.append(action)


@pytest.mark.parametrize(
    "other_past", [[2, 5, 6, 3], [0, 1, 0, 1], [6, 7, 6, 7, 6, 7, 6, 7]], ids=["cards", "stall", "length"]
)
def test_without_recall_the_past_leaves_no_trace(other_past):
    game = "memory-no-recall:n_rows=2,n_cols=4"
    options = {"layout": [0, 1, 2, 3, 0, 1, 2, 3], "first_player": 0}
    present = [0, 1, 6, 7]
    env, twin = (replayed(game, options, past + present) for past in ([0, 1, 2, 3], other_past))
    for seat in range(2):
        assert shown(twin, seat, history=True) == shown(env, seat, history=True)
        assert shown(twin, seat, recall=True) != shown(env, seat, recall=True)


def test_the_first_face_turned_may_have_any_number():
    # Numbers given in order of appearance would tell how many faces had been seen before.
    batch = td.make_batch("memory-no-recall", 200, seed=0)
    batch.step(np.zeros(200, int))
    assert set(td.unflatten(batch.observation, "memory")["faces"][:, 0].argmax(1)) == set(range(8))


@settings(max_examples=30)
@given(st.integers(1, 4), SEEDS)
def test_without_recall_a_seat_sees_every_flip_since_its_own_last_one(n_players, seed):
    game, rng = f"memory-no-recall:n_rows=2,n_cols=4,n_players={n_players}", np.random.default_rng(seed)
    layout = rng.permutation(8) // 2
    env = replayed(game, {"layout": layout}, [], seed)
    owed = {agent: set() for agent in env.possible_agents}
    while not is_over(env):
        cell = int(rng.choice(legal(env.action_masks())))
        owed[env.agent_selection] = set()
        env.step(cell)
        for agent, cells in owed.items():
            cells.add(cell)
            faces = td.unflatten(env.observe(agent), game)["faces"]
            assert np.argwhere(faces).tolist() == [[each, layout[each]] for each in sorted(cells)]


def test_a_frame_shows_what_its_seat_does_know():
    env = replayed("pairing-hidden:n_pieces=2,deck_size=99", {"hands": ([41, 52], [63, 74])}, [0])
    for seat, visible in [(0, ["41", "52"]), (1, ["41", "63", "74"]), (None, ["41", "63", "74"])]:
        assert [piece for piece in ("41", "52", "63", "74") if piece in env.render(seat)] == visible
    options = {"layout": [0, 0, 1, 2, 1, 2], "first_player": 1}
    env = replayed("memory:n_rows=2,n_cols=3,symbols=[20]", options, [0, 1, 2, 3, 5])
    assert env.render().split()[3:11] == ["1", "p1", "p1", "(01)", "2", "(02)", "░░", "[02]"]
