"""GAME text, settings and reset options: what is understood, and what is refused by name."""

from unittest.mock import ANY

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import ODD_SIZES, PRESETS, position
from throwdown_env.core import registry
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

PAIRING = {"n_pieces": 5, "deck_size": 5, "shuffle": False, "open_hands": True, "hands": None}
PAIRING |= {"history": False, "reward": "win"}
MEMORY = {"n_rows": 4, "n_cols": 4, "n_players": 2, "symbols": 13, "colors": 8, "first_player": None}
MEMORY |= {"recall": True, "history": False, "stall_limit": 160, "reward": "margin"}
MATCHUP = {"n_pieces": 5, "matrix": None, "first_player": 0, "reward": "margin"}
SEALED = {"n_pieces": 5, "matrix": None, "reward": "margin"}


def test_the_presets_have_their_settings():
    assert {name: resolve_game(name).settings() for name in registry.GAMES} == {
        "pairing": PAIRING,
        "pairing-open": PAIRING | {"deck_size": 8},
        "pairing-hidden": PAIRING | {"deck_size": 8, "open_hands": False},
        "pairing-large": PAIRING | {"n_pieces": 9, "deck_size": 15, "open_hands": False},
        "memory": MEMORY,
        "memory-solo": MEMORY | {"n_players": 1},
        "memory-no-recall": MEMORY | {"recall": False},
        "memory-solo-no-recall": MEMORY | {"n_players": 1, "recall": False},
        "memory-large": MEMORY | {"n_rows": 6, "n_cols": 6, "n_players": 4, "stall_limit": 360},
        "matchup": MATCHUP,
        "matchup-large": MATCHUP | {"n_pieces": 8},
        "sealed": SEALED,
        "sealed-six": SEALED | {"n_pieces": 6, "matrix": ANY},  # Their known values pin these tables.
        "sealed-eight": SEALED | {"n_pieces": 8, "matrix": ANY},
    }


@pytest.mark.parametrize(
    ("text", "preset", "settings"),
    [
        (" Pairing-HIDDEN ", "pairing-hidden", {}),
        ("memory-v0", "memory", {}),
        ("memory : N_Rows = 2 , RECALL = False", "memory", {"n_rows": 2, "recall": False}),
        ("memory:reward= WIN ,first_player=none", "memory", {"reward": "win"}),
        ("memory:symbols=0 3 7,colors=3", "memory", {"symbols": [0, 3, 7], "colors": np.int64(3)}),
        (
            "pairing-large:hands=1 2.5 -3/3 2 1",
            "pairing-hidden",
            {"hands": ([1, 2.5, -3], np.array([3, 2, 1]))},
        ),
    ],
)
def test_text_means_the_same_as_keywords(text, preset, settings):
    assert resolve_game(text) == resolve_game(preset, **settings)


@pytest.mark.parametrize("game", [*PRESETS, *ODD_SIZES, "memory:symbols=[3]", "pairing:hands=1e+30/-0.1"])
def test_a_games_name_gives_that_game_again(game):
    # A user's policy class is handed this name.
    assert resolve_game(resolve_game(game).name) == resolve_game(game)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("memory:n_rows=3,n_cols=3", "9 cards.*odd"),
        ("memory:symbols=2,colors=3", "too few faces.* 6 .* 8 pairs"),
        ("memory:symbols=0 3 7,colors=2", "too few faces"),
        ("memory:symbols=1 1 2", "symbols.*repeats"),
        ("memory:n_rows=32,n_cols=34,symbols=99", "1088 cards.*1024"),
        ("memory:n_rows=0", "n_rows.*not 0"),
        ("memory:n_rows=-2,n_cols=-2", "n_rows.*not -2"),
        ("memory:n_rows=2.5", "n_rows.*whole number"),
        ("memory:n_players=0", "n_players.*1 to 64"),
        ("memory:n_players=65", "n_players.*1 to 64"),
        ("memory:first_player=2", "first_player.*0 to 1"),
        ("memory:stall_limit=1", "stall_limit.* 2 "),
        ("memory:recall=maybe", "recall.*true or false"),
        ("pairing:n_pieces=0", "n_pieces.*1 to 64"),
        ("pairing:n_pieces=65", "n_pieces.*1 to 64"),
        ("pairing:deck_size=257", "deck_size.*256"),
        ("pairing:deck_size=4", "deck_size=4.*n_pieces=5"),
        ("pairing:hands=1 2 3/1 2", "equal length.*3 and 2"),
        ("pairing:hands=1 2 3", "two lists"),
        ("pairing:hands=/", "length of the hands"),
        ("pairing:hands=1 nan/1 2", "finite"),
        ("pairing:hands=1 inf/1 2", "finite"),
        ("pairing:hands=1 x/1 2", "numbers.*'x'"),
        ("pairing:hands=1 2/1 2,n_pieces=3", "n_pieces=3 contradicts"),
        ("pairing:n_pieces=2+2", "whole number"),
        ("pairing:n_pieces", "key=value"),
        ("pairing:n_pieces=2,N_PIECES=3", "twice"),
        ("memroy", "'memroy'.*did you mean 'memory'"),
        ("pairing-hiden", "did you mean 'pairing-hidden'"),
        ("pairing:n_peices=3", "'n_peices'.*did you mean 'n_pieces'"),
        ("pairing:reward=margn", "did you mean 'margin'"),
        ("memory:deck_size=8", "unknown memory setting 'deck_size'"),
        ("memory-v1", "version 1"),
        ("", "unknown game"),
    ],
)
def test_a_bad_game_is_refused_with_its_cause(game, message):
    with pytest.raises(InputError, match=message):
        td.make(game)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_pieces": True}, "n_pieces"),
        ({"n_pieces": 4.0}, "n_pieces"),
        ({"hands": 5}, "hands"),
        ({"hands": ([1, None], [1, 2])}, "hands"),
        ({"hands": ({1, 2}, {3, 4})}, "hand"),  # A set has no order to keep.
        ({"hands": (range(65), range(65))}, "1 to 64"),
        ({"deck": 8}, "did you mean 'deck_size'"),
        ({"render_mode": "ansy"}, "did you mean 'ansi'"),
        ({"illegal_action": "rais"}, "did you mean 'raise'"),
    ],
)
def test_a_bad_keyword_is_refused_with_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        td.pairing_v0.env(**settings)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("pairing:n_pieces=2,deck_size=4", {"hands": ([1, 2], [1])}, "equal length"),
        ("pairing:n_pieces=2,deck_size=4", {"hands": ([1], [1])}, "this game has 2"),
        ("pairing:n_pieces=2,deck_size=4", {"hands": ([1, 5], [1, 2])}, "5.*not in the deck"),
        ("pairing:n_pieces=2,deck_size=4", {"hands": ([1, 1], [1, 2])}, "more than once"),
        ("memory:n_rows=2,n_cols=2", {"layout": [0, 0, 1]}, "3 cards"),
        ("memory:n_rows=2,n_cols=2", {"layout": [0, 0, 0, 1]}, "twice"),
        ("memory:n_rows=2,n_cols=2", {"layout": [0, 0, 2, 2]}, "0 to 1"),
        ("memory:n_rows=2,n_cols=2", {"layout": [0, 0, 1, 1], "first_player": 2}, "first_player"),
        ("memory", "layout", "dict"),
    ],
)
def test_bad_reset_options_are_refused_and_leave_the_game_as_it_was(game, options, message):
    env = td.make(game)
    env.reset(seed=0)
    env.step(0)
    before = position(env)
    with pytest.raises(InputError, match=message):
        env.reset(seed=1, options=options)
    assert position(env) == before


def test_unflatten_refuses_an_observation_of_another_game():
    with pytest.raises(InputError, match="no view of it has 7"):
        td.unflatten(np.zeros(7), "memory")
