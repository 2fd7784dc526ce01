"""Whole games through a real pseudo-terminal."""

import json
import re

import pytest

pytest.importorskip("termios")

from tests.play.pseudo_terminal import OWN_SCREEN, Person
from tests.play.seeded_deal import deal_of


@pytest.mark.slow
def test_two_people_with_every_kind_of_mistake_tie_on_a_board_that_is_not_square():
    game = "memory:n_rows=2,n_cols=4,first_player=0"
    a, b, c, d = deal_of(game)
    person = Person("play", game, "human", "human")
    assert "player_0 (human) to turn a card\nEnter a row and a column" in person.screen
    person.enter(a[0].replace(",", " "))
    assert len(person.cards_up) == 1
    assert "takes a pair" in person.enter(f" {a[1].replace(',', 'x')} ")
    assert "> 1. player_0 (human)  1\n  2. player_1 (human)  0" in person.screen
    person.enter(b[0])
    mistakes = {"one,two": "not a row and a column", "3,1": "off the board", "0 1": "off the board", "": "Enter a row"}
    for typed, reason in (mistakes | {a[0]: "is taken", b[0]: "already face up"}).items():
        assert reason in person.enter(typed)
        assert "player_0 (human) to turn a second card" in person.screen
        assert len(person.cards_up) == 1
    person.enter(b[1], c[0], d[0])
    faces = person.cards_up
    assert len(set(faces)) == 2
    assert person.screen.endswith("Press Enter to go on.")
    assert "That was not played" in person.enter(c[0])
    assert "player_1 (human) to turn a card" in person.enter("")
    assert not any(face[1:-1] in person.screen for face in faces)
    assert "Game over: player_0 (human) and player_1 (human) tie" in person.enter(*c, *d)
    assert (person.screen.count("p0"), person.screen.count("p1")) == (4, 4)
    assert person.status_after_a_clean_exit() == 0
    assert OWN_SCREEN in person.output


@pytest.mark.slow
def test_one_person_with_hints_on_a_terminal_without_colour_or_unicode():
    game = "memory-solo:n_rows=3,n_cols=2"
    a, b, c = deal_of(game)
    person = Person("play", game, "--hints", NO_COLOR="1", PYTHONIOENCODING="ascii")
    assert f"Hint: best is {a[0]}." in person.enter(a[0], b[0], "", a[1])
    assert f"{b[0]} cost 1 turn; best was {a[0]}." in person.enter(b[0])
    person.enter("", *a, *b, *c)
    assert "That took 5 turns.\nGame over: player_0 (human) has finished" in person.screen
    assert person.status_after_a_clean_exit() == 0
    assert "?" not in re.sub(r"\x1b\[\?", "", person.output)
    assert "48;5" not in person.output


@pytest.mark.slow
def test_three_players_with_agents_whose_misses_wait_for_the_person(tmp_path):
    game, record = "memory:n_rows=3,n_cols=4,n_players=3,first_player=1", tmp_path / "game.json"
    pairs = deal_of(game)
    person, misses = Person("play", game, "human", "forgetful:span=0", "random", "--save", record), []
    while not person.has_ended:
        if missed := re.search(r"No pair for (player_\d)", person.screen):
            assert len(person.cards_up) == 2
            misses.append(missed[1])
            person.enter("")
        elif "is taken" not in person.enter((pair := pairs.pop())[0]):
            person.enter(pair[1])
    assert misses == ["player_1", "player_2"]
    assert "Game over: player_0 (human) wins" in person.screen
    assert person.status_after_a_clean_exit() == 0
    assert json.loads(record.read_text())["finished"]


def test_the_pairing_game_is_won_by_following_the_hints():
    person = Person("play", "pairing", "optimal", "human", "--hints")
    assert "you hold no 9" in person.enter("9")
    assert "not the number of a piece" in person.enter("five")
    while not person.has_ended:
        hint = re.search(r"Hint: best is (\d)", person.screen) or re.search(r"Enter .*\((\d)", person.screen)
        assert " cost " not in person.enter(hint[1])
    assert re.search(r"1\. player_1 \(human\) +\d\n  2\. player_0 \(optimal\)", person.screen)
    assert "Game over: player_1 (human) wins" in person.screen
    assert person.status_after_a_clean_exit() == 0


@pytest.mark.slow
def test_two_people_never_see_each_others_hidden_hand():
    person = Person("play", "pairing-hidden:hands=41 52/63 74", "human", "human")

    def pieces():
        return [piece for piece in ("41", "52", "63", "74") if piece in person.screen]

    assert pieces() == []
    person.enter("")
    assert pieces() == ["41", "52"]
    assert "Hand the screen to player_1" in person.enter("41")
    assert pieces() == ["41"]
    person.enter("")
    assert pieces() == ["41", "63", "74"]
    assert "63 has already been revealed" in person.enter("63", "63")
    assert "52 is not on offer" in person.enter("74", "", "52")
    assert "41<74  52<63" in person.enter("74")
    assert person.status_after_a_clean_exit() == 0


@pytest.mark.slow
@pytest.mark.parametrize(("key", "status", "rows"), [("c", 130, 30), ("d", 0, 30), ("c", 130, 12)])
def test_leaving_puts_the_terminal_back_and_keeps_the_game_so_far(key, status, rows, tmp_path):
    person = Person("play", "memory:first_player=0", "--save", tmp_path / "game.json", rows=rows)
    assert "player_1 (optimal)" in person.enter("2,3")
    person.press_control(key)
    assert "Left the game." in person.screen
    assert person.status_after_a_clean_exit() == status
    assert (OWN_SCREEN in person.output) == (rows == 30)
    assert json.loads((tmp_path / "game.json").read_text())["actions"] == [6]


@pytest.mark.slow
def test_a_board_that_is_too_tall_says_so():
    person = Person("play", "memory-solo:n_rows=20", rows=12)
    assert "does not fit this terminal" in person.screen
    assert "Left the game." in person.enter("q")
