"""All chance is in the deal: it is uniform, and each game has a stream of its own."""

from collections import Counter

import numpy as np
import pytest

import throwdown_env as td
from tests.deals import deals
from tests.playing import assert_uniform, random_actions, random_moves

GAMES = ["pairing-open:shuffle=true", "memory:n_rows=2,n_cols=4,n_players=3"]


@pytest.mark.parametrize(
    ("game", "n_deals"),
    [
        ("pairing:n_pieces=2,deck_size=5", 10 * 10),
        ("pairing:n_pieces=2,deck_size=3,shuffle=true", 6 * 6),
        ("pairing:n_pieces=3,shuffle=true", 6 * 6),
        ("memory:n_rows=2,n_cols=3,n_players=3", 90 * 3),
    ],
)
def test_every_deal_is_equally_likely(game, n_deals):
    counts = Counter(str(deal) for each in deals(game, 1500, seed=1, count=4) for deal in each)
    assert_uniform(counts.values(), n_deals)


def test_a_deal_says_nothing_of_the_next():
    counts = Counter(map(str, deals("pairing:n_pieces=1,deck_size=3", 4000, seed=2, count=2)))
    assert_uniform(counts.values(), 9 * 9)


def test_a_hand_is_distinct_pieces_in_rising_order():
    for (deal,) in deals("pairing-large", 50, seed=0):
        for hand in deal["hands"]:
            assert hand == sorted(set(hand))


@pytest.mark.parametrize("game", GAMES)
def test_deals_do_not_depend_on_the_size_of_the_batch(game):
    assert deals(game, 3, seed=5, count=4) == deals(game, 40, seed=5, count=4)[:3]


@pytest.mark.parametrize("game", GAMES)
def test_neighbouring_seeds_share_no_stream(game):
    streams = [str(each) for seed in range(3) for each in deals(game, 10, seed, count=3)]
    assert len(set(streams)) == 30


@pytest.mark.filterwarnings("ignore:action .* is illegal")
def test_deals_do_not_depend_on_the_moves():
    def openings(choose):
        batch = td.make_batch("pairing-large", 4, seed=3, illegal_action="random")
        shown = []
        while len(shown) < 3:
            _, done = batch.step(choose(batch.action_mask))
            if done.all():
                shown.append(batch.observation.tolist())
        return shown

    rng = np.random.default_rng(0)
    expected = openings(lambda masks: masks.argmax(1))
    assert openings(lambda masks: random_actions(masks, rng)) == expected
    assert openings(lambda masks: masks.argmin(1)) == expected  # Replacements draw on another stream.


def test_a_layout_does_not_depend_on_how_far_the_last_game_was_played():
    game, rng = "memory:n_rows=2,n_cols=4", np.random.default_rng(0)
    env = td.make(game)
    env.reset(seed=4)
    list(random_moves(env, rng))
    env.reset()  # This one is left unplayed.
    env.reset()
    for cell in range(8):
        env.step(cell)
    faces = td.unflatten(env.observe("player_0"), game)["faces"]
    assert faces.argmax(1).tolist() == deals(game, 1, seed=4, count=3)[0][2]["layout"]


def test_given_hands_last_for_one_game():
    game = "pairing:hands=1 2 3/3 2 1"
    env = td.make(game)
    env.reset(options={"hands": ([3, 3, 1], [2, 2, 2])})
    assert td.unflatten(env.observe("player_0"), game)["hand"].argmax(1).tolist() == [2, 2, 0]
    env.reset()
    assert td.unflatten(env.observe("player_0"), game)["hand"].argmax(1).tolist() == [0, 1, 2]
