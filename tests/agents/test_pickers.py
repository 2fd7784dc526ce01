"""The picker functions and `pairing_game`, against results of the R package."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import assert_uniform
from throwdown_env.errors import InputError

NAMES = ["first", "random", "max", "just_max", "thrifty"]


def table(name):
    with (Path(__file__).parents[1] / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def numbers(text, kind=float):
    return [kind(word) for word in text.split()]


def picker(name):
    return getattr(td, f"picker_{name}")


@pytest.mark.parametrize("agent", [picker, str], ids=["functions", "batched"])
def test_every_game_of_the_r_package(agent):
    rows = table("pairing_games.csv")
    assert len(rows) == 775
    for row in rows:
        result = td.pairing_game(numbers(row["a"]), numbers(row["b"]), agent(row["picker_a"]), agent(row["picker_b"]))
        assert result == (int(row["wins_a"]), int(row["wins_b"])), row


def test_every_picker_call_of_the_r_package():
    rows = table("picker_calls.csv")
    assert len(rows) == 360
    for row in rows:
        exclude = numbers(row["exclude"], int) or None
        index = picker(row["picker"])(numbers(row["active"]), numbers(row["revealed"]), row["type"], exclude)
        assert index == (int(row["index"]) if row["index"] else None), row


@pytest.mark.parametrize(
    ("a", "b", "wins"),
    [
        (range(1, 6), range(5, 0, -1), (2, 2)),
        (range(10, 15), range(10, 15), (0, 0)),
        (np.arange(1, 6), (5, 1, 2, 3, 4), (4, 1)),
        ([1] * 5, [1] * 5, (0, 0)),
    ],
)
def test_the_examples_of_the_r_manual_with_the_default_pickers(a, b, wins):
    assert td.pairing_game(a, b) == wins


@pytest.mark.parametrize(
    ("offer", "first", "highest", "just_max", "thrifty"),
    [
        ((2, 7), 0, 0, 1, 0),  # a win or a loss
        ((2, 4), 0, 0, 0, 1),  # two wins
        ((8, 6), 0, 1, 1, 0),  # two losses
        ((7, 5), 0, 1, 0, 1),  # a loss or a draw
        ((5, 3), 0, 1, 0, 1),  # a draw or a win
        ((4, 4), 0, 0, 0, 0),
    ],
)
def test_pairing_a_five(offer, first, highest, just_max, thrifty):
    chosen = [picker(name)([5], offer) for name in ("first", "max", "just_max", "thrifty")]
    assert chosen == [first, highest, just_max, thrifty]


@pytest.mark.parametrize("name", ["just_max", "thrifty"])
@pytest.mark.parametrize(
    ("hand", "facing", "index"),
    [((9, 6, 5, 1), (5,), 1), ((1, 5, 3), (5,), 1), ((3, 2, 4), (5,), 1), ((1, 9, 6, 6), (5,), 2)],
)
def test_revealing_the_lowest_piece_with_the_most_points(name, hand, facing, index):
    assert picker(name)(hand, facing, type="reveal") == index


@pytest.mark.parametrize("name", NAMES)
def test_excluded_and_missing_pieces_are_skipped(name):
    hand = (9, None, float("nan"), 2, 8)
    assert picker(name)(hand, (5,), "reveal", exclude=[0, 4]) == 3
    assert picker(name)(hand[:4], (5,), "reveal", exclude=0) == 3
    assert picker(name)(hand, (5,), "reveal", exclude=np.array([0, 3, 4])) is None
    assert picker(name)((), (5,), "reveal") is None


@pytest.mark.parametrize(("kind", "n_choices"), [("reveal", 3), ("pair", 2)])
def test_the_random_picker_is_uniform(kind, n_choices):
    rng = np.random.default_rng(0)
    hand, exclude = ((1, 2, 3, 4), 1) if kind == "reveal" else ((3,), None)
    counts = Counter(td.picker_random(hand, (5, 6), kind, exclude, rng=rng) for _ in range(900))
    assert_uniform(counts.values(), n_choices)


def test_a_seed_fixes_a_game_of_random_pickers():
    def results():
        return [td.pairing_game(range(9), range(9), td.picker_random, td.picker_random, seed) for seed in range(20)]

    assert results() == results()
    assert len(set(results())) > 3


def test_any_finite_number_is_a_piece():
    huge = 10**400  # No float holds it.
    assert td.pairing_game([huge, huge + 2], [huge + 1, huge + 1], td.picker_max, td.picker_max) == (1, 1)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [([1, 2], [1], "equal length"), ([], [], "length"), ([1, np.nan], [1, 2], "finite"), (3, 4, "list")],
)
def test_pairing_game_refuses_bad_hands(a, b, message):
    with pytest.raises(InputError, match=message):
        td.pairing_game(a, b)


def test_a_picker_refuses_bad_arguments():
    with pytest.raises(InputError, match="did you mean 'reveal'"):
        td.picker_max([1], [2], type="revael")
    with pytest.raises(InputError, match="'x'"):
        td.picker_max(["x"], [2], type="reveal")
    with pytest.raises(InputError, match="exclude"):
        td.picker_max([1], [2], type="reveal", exclude=-1)
