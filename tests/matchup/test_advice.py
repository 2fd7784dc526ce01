"""`throwdown advise`, and members' names in play."""

import json
import sys
from statistics import mean

import pexpect
import pytest

from tests.cli.running import json_of, refusal_of, text_of
from tests.matchup.tables import TABLE, after, search
from tests.matchup.test_sheets import OURS, PLAIN, SAMPLES, THEIRS
from tests.reference_rules import Matchup
from throwdown_env.core.engine.states import rows_of
from throwdown_env.games.matchup.game import Matchup as Game
from throwdown_env.games.matchup.scene import scene
from throwdown_env.games.teams.advice import first_state

FILE = SAMPLES / "plain.csv"


def flags(*moves):
    return [word for move in moves for word in ("--move", move)]


def test_choices_are_ranked_by_value_and_then_by_what_a_slip_gives():
    advice = json_of("advise", FILE, *flags("iron", "ravens", "FOX", "Foxes", "sea", "Ash", "Ash"))
    rules = Matchup(TABLE.tolist(), 1)
    for action in (1, 1, 3, 6, 0, 2, 6):
        rules.play(action)
    expected = []
    for first, second in ((0, 2), (0, 4), (2, 4)):
        offered = after(after(rules, first, 0)[0], second, 0)[0]
        ends = [after(offered, action, 0)[0] for action in (5, 6)]
        sums = [5 * (5 + end.points[0] - end.points[1] + search(end, 0)) for end in ends]
        expected.append(([OURS[first], OURS[second]], round(min(sums), 6), round(mean(sums), 6)))
    expected.sort(key=lambda choice: (-choice[1], -choice[2]))
    assert [tuple(choice.values()) for choice in advice["choices"]] == expected
    assert (advice["to_move"], advice["opener"], advice["outcome"]) == ("us", "them", expected[0][1])


def test_the_best_line_ends_in_the_value_and_ties_go_to_the_larger_gain():
    advice = json_of("advise", FILE)
    assert advice["opener"] == "them"
    assert sum(pairing["rating"] for pairing in advice["pairings"]) == advice["outcome"] == 26
    assert [choice["members"][0] for choice in advice["choices"]] == ["Bären", "Foxes", "Owls", "Wolves", "Ravens"]
    assert "Let them open. We get 23 if we open, and 26 if they do." in text_of("advise", FILE)
    falling = json_of("advise", FILE, "--scale", "10:0")  # Less is better.
    assert falling["outcome"] == min(falling["value"]) < 25
    assert (advice["less_is_better"], falling["less_is_better"]) == (False, True)
    assert "where less is better" in text_of("advise", FILE, "--scale", "10:0")


def test_a_whole_pairing_by_name():
    moves = "Wolves Sea Iron Sea Ravens Baren Ravens Ash Frost Ash Foxes Owls Foxes".split()  # noqa: SIM905
    advice = json_of("advise", FILE, *flags(*moves))
    assert (advice["to_move"], advice["choices"], advice["outcome"]) == (None, [], 6 + 7 + 9 + 6 + 8)
    assert "move 14: all members are paired" in refusal_of("advise", FILE, *flags(*moves, "Owls"))


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        (["F"], "'F' fits our Foxes and their Frost"),
        (["Lions"], "no member is called 'Lions'"),
        (["Wolves", "Ravens"], "move 2: Ravens cannot come next. They offer two members against Wolves"),
        (["Wolves", "Ash", "Ash"], "Ash has already been put up"),
        (["Wolves", "Ash", "Frost", "Thorn"], "We choose an opponent for Wolves: Ash or Frost"),
    ],
)
def test_a_wrong_move_is_refused(moves, message):
    assert message in refusal_of("advise", FILE, *flags(*moves))


def test_a_name_on_both_teams_needs_a_side_only_at_first(tmp_path):
    (path := tmp_path / "mirror.csv").write_text(PLAIN.replace("Ash", "Owls"), encoding="utf-8")
    assert "us: or them:" in refusal_of("advise", path, *flags("Owls"))
    assert json_of("advise", path, *flags("them:Owls", "Owls"))["task"] == "We offer a second member against Owls"


@pytest.mark.parametrize("opening", ["Wolves", "Ash"])
def test_the_moves_so_far_name_each_members_side(opening):
    moves = [opening]
    while (advice := json_of("advise", FILE, *flags(*moves)))["choices"]:
        moves += advice["choices"][0]["members"]
    sided = "; ".join(f"{'our' if name in advice['ours'] else 'their'} {name}" for name in moves)
    assert f"So far: {sided}" in " ".join(text_of("advise", FILE, *flags(*moves)).split())


def test_names_stay_text_and_a_game_on_a_file_replays_without_it(tmp_path):
    text = (SAMPLES / "percent.tsv").read_text(encoding="utf-8").replace("Wolves", "[bold]W\x1b[2J")
    (path := tmp_path / "names.tsv").write_text(text, encoding="utf-8")
    game, record = f"matchup:matrix={path}", tmp_path / "game.json"
    played = text_of(
        "play", game, "first", "--hints", "--save", record, typed="nobody\nravens\nB1\n1\nA3\nB3\nA4\nA5\n"
    )
    for shown in (text_of("advise", path), played):
        assert "[bold]W\\x1b[2J" in shown
        assert "\x1b" not in shown
    assert f"A2 Ravens meets B1 {THEIRS[0]}" in played
    path.unlink()
    assert json.loads(record.read_text())["finished"]
    assert "Game over" in text_of("replay", record, "--delay", 0)


def assert_dialogue(options, exchanges):
    """Run the command in a terminal. Each exchange is a text to wait for, and what is then typed."""
    arguments = ["-m", "throwdown_env", "advise", str(FILE), *options]
    child = pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=120)
    for expected, typed in exchanges:
        child.expect_exact(expected)
        child.expect_exact("q to quit: ")
        child.sendline(typed)
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0


@pytest.mark.slow
def test_in_a_terminal_it_asks_for_each_move_with_undo():
    exchanges = [
        ("Let them open", "Ash"),
        ("We offer two members against Ash", "Thorn"),
        ("Thorn cannot come next", "u"),
        ("Let them open", "q"),
    ]
    assert_dialogue([], exchanges)


def test_a_whole_name_is_never_taken_for_a_part_of_another(tmp_path):
    path = tmp_path / "similar.csv"
    path.write_text(",Hannah,Theo\nAnn,0.6,0.4\nBob,0.5,0.7\n", encoding="utf-8")
    assert "Ann cannot come next" in refusal_of("advise", path, *flags("Bob", "Ann"))
    assert json_of("advise", path, *flags("Bob", "anna"))["moves"] == ["Bob", "Hannah"]

    game = Game(name="matchup", matrix=path)
    after_the_opening, _ = first_state(game).step([1])
    rows, _ = rows_of(after_the_opening, game)
    with pytest.raises(ValueError, match="A1 Ann is not one of yours"):
        scene(game, rows[0], 1).read_move("Ann")


@pytest.mark.parametrize("typed", ["The", "their Theo", "their t"])
def test_the_start_of_a_name_is_not_taken_for_that_of_a_side(typed, tmp_path):
    path = tmp_path / "similar.csv"
    path.write_text(",Hannah,Theo\nAnn,0.6,0.4\nBob,0.5,0.7\n", encoding="utf-8")
    assert json_of("advise", path, *flags(typed))["moves"] == ["Theo"]


def test_the_advice_claims_only_what_holds(tmp_path):
    path = tmp_path / "even.csv"
    path.write_text("0.5,0.5,0.5\n" * 3, encoding="utf-8")
    assert "gains at least as much" in " ".join(text_of("advise", path).split())
    assert "The best line, in which they open:" in text_of("advise", FILE)
    for reward in ("margin", "win"):
        assert "Take smaller teams" in refusal_of("solve", f"matchup:n_pieces=13,reward={reward}")
