"""`throwdown advise --order sealed`."""

from collections import Counter

import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.matchup.tables import RATINGS, TABLE
from tests.matchup.test_advice import FILE, assert_dialogue, flags
from tests.matchup.test_sheets import OURS, SAMPLES, THEIRS
from tests.sealed.tables import after, game_of, start_of
from throwdown_env.games.sealed.adviser import SealedAdviser
from throwdown_env.games.teams.advice import CaptainsTable

GAME = game_of(TABLE)
VALUE = 25.078422  # by linear programs
ROUND = ["Wolves", "Ash", "Ravens", "Owls", "Sea", "Thorn", "Sea", "Owls"]
LAST_ROUND = ["Foxes", "Frost", "Ravens", "Baren", "Iron", "Thorn", "Thorn", "Baren"]


def advice_after(*moves, file=FILE):
    return json_of("advise", file, "--order", "sealed", *flags(*moves))


def in_ratings(our_return):
    return 25 + 5 * our_return


@pytest.mark.parametrize(
    ("file", "value"), [("plain.csv", VALUE), ("percent.tsv", 10 * VALUE), ("plus-minus.csv", VALUE - 25)]
)
def test_the_value_is_in_the_files_own_units(file, value):
    assert advice_after(file=SAMPLES / file)["value"] == pytest.approx(value, abs=1e-5)


def test_a_falling_scale_plays_for_the_smallest_sum():
    advice = json_of("advise", FILE, "--order", "sealed", "--scale", "10:0")
    assert advice["value"] == pytest.approx(in_ratings(-td.solve(game_of(1 - TABLE)).value))
    assert advice["less_is_better"]


@pytest.mark.parametrize(
    ("n_moves", "actions", "paid"),
    [(0, (), 0), (6, (0, 2, 1, 0, 4, 4), 0), (8, (0, 2, 1, 0, 4, 4, 0, 4), 0.2 - 0.2)],
)
def test_our_choices_have_optimals_probabilities_and_the_oracles_values(n_moves, actions, paid):
    advice = advice_after(*ROUND[:n_moves])
    states = after(start_of(GAME), *actions)
    values = td.make_oracle(GAME).action_values(states)[0]
    probabilities = td.make_agent("optimal", GAME).probabilities(*states.observe().values())[0]
    names = THEIRS if n_moves == 6 else OURS
    assert len(advice["choices"]) == states.action_mask.sum()
    for choice in advice["choices"]:
        action = names.index(*choice["members"])
        assert choice["probability"] == pytest.approx(probabilities[action], abs=1e-8)
        assert choice["value"] == pytest.approx(in_ratings(paid + values[action]))
    assert advice["value"] == pytest.approx(in_ratings(paid + np.nanmax(values)))


def test_attackers_are_ranked_as_pairs():
    choices = advice_after("Wolves", "Ash")["choices"]
    oracle = td.make_oracle(GAME)
    assert len(choices) == 6
    assert choices == sorted(choices, key=lambda each: (-each["probability"], -each["value"]))
    assert sum(each["probability"] for each in choices) == pytest.approx(1)
    for choice in choices:
        first, second = map(OURS.index, choice["members"])
        values = oracle.action_values(after(start_of(GAME), 0, 2, first, 0))[0]
        assert choice["value"] == pytest.approx(in_ratings(values[second]))


def test_naming_our_choice_gives_the_value_that_was_promised_for_it():
    """Their options then average to that, and after half a pair only the pairs with that member are left."""
    for moves in ([], ROUND[:2], ROUND[:6]):
        for choice in advice_after(*moves)["choices"]:
            theirs = advice_after(*moves, *choice["members"])
            assert (theirs["to_move"], theirs["value"]) == ("them", pytest.approx(choice["value"]))
            assert sum(each["probability"] * each["value"] for each in theirs["choices"]) == pytest.approx(
                theirs["value"]
            )
    for first in OURS[1:]:
        advice = advice_after("Wolves", "Ash", first)
        assert [first in each["members"] for each in advice["choices"]] == [True] * 3
        assert advice["value"] == pytest.approx(max(each["value"] for each in advice["choices"]))


def test_a_whole_pairing_by_name():
    advice = advice_after(*ROUND, *LAST_ROUND)
    pairings = [(0, 0), (1, 1), (2, 3), (3, 4), (4, 2)]
    assert [(each["ours"], each["theirs"]) for each in advice["pairings"]] == [
        (OURS[i], THEIRS[j]) for i, j in pairings
    ]
    assert (advice["value"], advice["choices"]) == (sum(RATINGS[pairing] for pairing in pairings), [])
    too_many = flags(*ROUND, *LAST_ROUND, "Owls")
    assert "move 17: all members are paired" in refusal_of("advise", FILE, "--order", "sealed", *too_many)


def test_both_orders_say_which_they_assume_and_a_mix_asks_for_a_draw():
    sealed = text_of("advise", FILE, "--order", "sealed")
    assert "The captains choose at the same time, in secret." in sealed
    assert "Draw your choice by these chances" in sealed
    assert "The captains take turns." in text_of("advise", FILE)
    assert (advice_after()["order"], json_of("advise", FILE)["order"]) == ("sealed", "turns")
    in_a_round = text_of("advise", FILE, "--order", "sealed", *flags(*ROUND, *LAST_ROUND[:2]))
    assert "This round: our defender Foxes; their defender Frost\n" in in_a_round
    assert f"Choose Ravens and {OURS[2]}. This choice needs no draw." in in_a_round


@pytest.mark.parametrize("moves", [[], ["Wolves", "Iron"]], ids=["a defender", "a pair"])
def test_a_draw_follows_the_chances(moves):
    adviser = SealedAdviser(CaptainsTable(FILE, "margin", None, None, None))
    for move in moves:
        adviser.play(move)
    generator = np.random.default_rng(0)
    counts = Counter(tuple(adviser.advice_with_a_draw(generator).drawn) for _ in range(200))
    chances = {tuple(each.members): each.probability for each in adviser.advice().choices if each.probability}
    assert len(chances) > 1
    assert {members: count / 200 for members, count in counts.items()} == pytest.approx(chances, abs=0.1)
    assert tuple(json_of("advise", FILE, "--order", "sealed", "--draw", *flags(*moves))["drawn"]) in chances


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (flags("Ash"), "move 1: their Ash cannot come next. Name our defender: Wolves,"),
        (flags("Wolves", "Ash", "Wolves"), "our Wolves cannot come next. Name our first attacker: Ravens,"),
        (flags(*ROUND[:5], "Sea"), "Name their second attacker: Iron, heavy; Frost or Thorn"),
        (flags(*ROUND[:6], "Frost"), "Name the attacker that our Wolves meets: Sea / Storm or Thorn"),
        (flags(*ROUND[:7], "Foxes"), "Name the attacker that their Ash meets: Ravens or Owls"),
        (["--draw", *flags("Wolves")], "we have no choice to draw: the next name is their defender"),
        (["--reward", "win"], "takes no --reward win"),
        (["--range", "A1:C3"], "needs at least 3 members in a team"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    assert message in " ".join(refusal_of("advise", FILE, "--order", "sealed", *arguments).split())


def test_an_unknown_order_a_draw_in_turns_and_a_large_team_are_refused(tmp_path):
    assert "turns, sealed" in refusal_of("advise", FILE, "--order", "both")
    assert "A draw goes with --order sealed" in refusal_of("advise", FILE, "--draw")
    np.savetxt(tmp_path / "large.csv", np.random.default_rng(0).integers(1, 10, (13, 13)), "%d", ",")
    assert "the limit is 12" in " ".join(refusal_of("advise", tmp_path / "large.csv", "--order", "sealed").split())


@pytest.mark.slow
def test_in_a_terminal_it_follows_the_round_and_offers_to_draw():
    exchanges = [
        ("Enter our defender, d to draw, or ", "d"),
        ("The draw says: ", "Wolves"),
        ("Enter their defender, u to undo, or ", "d"),
        ("we have no choice to draw", "Ash"),
        ("We choose two attackers against Ash", "u"),
        ("They choose a defender", "q"),
    ]
    assert_dialogue(["--order", "sealed"], exchanges)
