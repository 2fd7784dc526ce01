"""Nothing that a seat is shown depends on a sealed choice, and states for search draw such choices anew."""

import re
from collections import Counter
from copy import deepcopy

import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import text_of
from tests.matchup.tables import TABLE
from tests.matchup.test_sheets import OURS, SAMPLES, THEIRS
from tests.playing import assert_uniform, is_over, legal, plain, random_actions
from tests.sealed.tables import after, game_of, random_states, start_of
from throwdown_env.core.registry import resolve_game

FIVE = game_of(TABLE)


def assert_all_equal(shown):
    assert len(shown) > 1
    assert all(each == shown[0] for each in shown)


def stepped(env, *actions):
    twin = deepcopy(env)
    for action in actions:
        twin.step(action)
    return twin


def shown_to(env, seat):
    return plain([env.observe(seat), env.infos[seat], env.rewards[seat], env.render(seat)])


@pytest.mark.parametrize(("game", "mode"), [("sealed:n_pieces=6", "ansi"), ("sealed:n_pieces=4", "rgb_array")])
def test_player_1_is_shown_nothing_of_the_choice_just_sealed(game, mode):
    env = td.make(game, render_mode=mode)
    generator = np.random.default_rng(0)
    env.reset(seed=0)
    while not is_over(env):
        twins = [stepped(env, action) for action in legal(env.action_masks())]
        assert_all_equal([shown_to(twin, "player_1") for twin in twins])
        assert len({twin.state().tobytes() for twin in twins}) == len(twins)  # A centralised critic sees it.
        for _ in range(2):
            env.step(random_actions(env.action_masks(), generator))


def test_a_first_attacker_is_never_told_from_the_second():
    env = td.make(FIVE, render_mode="ansi")
    env.reset()
    assert_all_equal([shown_to(stepped(env, 0, 0, 1, first), "player_0") for first in range(1, 5)])
    assert_all_equal([shown_to(stepped(env, 0, 0, first, 1, second), "player_1") for first, second in ((1, 2), (4, 3))])
    for seat in env.possible_agents:
        assert_all_equal([shown_to(stepped(env, 0, 0, *order), seat) for order in ((1, 3, 2, 4), (2, 4, 1, 3))])


def test_the_text_says_nothing_of_a_sealed_choice():
    env = td.make_text("sealed-six")
    env.reset(seed=0)
    for step in range(16):
        waiting = f"player_{1 - step % 2}"
        moves = env.infos[env.agent_selection]["legal_moves"]
        shown = [(twin.observe(waiting), twin.infos[waiting]) for twin in (stepped(env, move) for move in moves)]
        if waiting == "player_1" or step % 8 == 3:
            assert_all_equal(shown)
        else:  # This move shows both choices.
            assert len({text for text, _ in shown}) == len(moves)
        env.step(moves[-1])
    assert is_over(env)


def test_two_people_with_hints_see_none_of_each_others_secrets():
    def seen_by_player_1(defender):
        output = text_of("play", FIVE, "human", "human", "--hints", typed=f"{defender}\n\n\n")
        frames = output.split("Chances of")
        hand_over = next(index for index, frame in enumerate(frames) if "Hand the screen to player_1." in frame)
        assert re.search(f"{defender} (cost|was a best move).*\nOnly player_0 may see this", frames[hand_over - 1])
        return "".join(frames[hand_over:])

    shown = [seen_by_player_1(defender) for defender in ("A1", "A2", "A3")]
    assert_all_equal(shown)
    assert "Enter a defender of yours (B1, B2, B3, B4 or B5)" in shown[0]
    assert "Whoever can be predicted can still be exploited" in shown[0]


def test_a_game_on_a_captains_file_is_played_by_name_and_replayed(tmp_path):
    typed = ["ravens", "A2", "B1", "1", "A3", "A4", "B3", "A1", "A4", "A5", "B4"]
    record = tmp_path / "game.json"
    game = f"sealed:matrix={SAMPLES / 'percent.tsv'}"
    played = text_of("play", game, "first", "--save", record, typed="\n".join([*typed, "A3", "B5", ""]))
    for line in (
        f"The defenders are shown: A2 {OURS[1]} for player_0, and B1 {THEIRS[0]} for player_1.",
        f"A2 {OURS[1]} is already your defender",
        f"B1 {THEIRS[0]} is not one of yours",
        f"A4 {OURS[3]} is not one of their attackers",
        f"A1 {OURS[0]} meets B1 {THEIRS[0]} (60%) and A2 {OURS[1]} meets B3 {THEIRS[2]} (50%).",
        f"A1 {OURS[0]} is already paired",
        "Game over",
    ):
        assert line in played
    assert "player_1 seals a first attacker: B2." in text_of("replay", record, "--delay", 0)


# The moves so far, a seat, and how many ways there are for what it has not been shown.
UNSHOWN = [
    ((), 0, 1),
    ((2,), 0, 1),
    ((2,), 1, 5),
    ((2, 3), 1, 1),
    ((2, 3, 0), 1, 4),
    ((2, 3, 0, 1), 0, 4),
    ((2, 3, 0, 1), 1, 4),
    ((2, 3, 0, 1, 4), 0, 4),
    ((2, 3, 0, 1, 4), 1, 12),
    ((2, 3, 0, 1, 4, 0), 0, 1),
    ((2, 3, 0, 1, 4, 0, 1), 1, 2),
    ((2, 3, 0, 1, 4, 0, 1, 4, 0), 1, 3),
]


@pytest.mark.parametrize(("moves", "seat", "n_ways"), UNSHOWN)
def test_every_unshown_choice_is_drawn_anew_uniformly(moves, seat, n_ways):
    states = after(start_of(FIVE, 600), *moves)
    drawn = [states.resample(seat)]
    if seat == states.player[0]:
        drawn.append(td.sample_states(FIVE, states.observe()))
    for twins in drawn:
        assert plain(twins.player) == plain(states.player)
        assert plain(twins.observe(seat)) == plain(states.observe(seat))
        counts = Counter(map(bytes, resolve_game(FIVE).choices(twins._rows).reshape(600, -1)))
        assert len(counts) == n_ways
        if n_ways > 1:
            assert_uniform(counts.values(), n_ways)
        if len(moves) % 8 < 6:  # The mask follows a first attacker that was drawn anew.
            assert plain(twins.action_mask) == plain(td.unflatten(twins.observe(), FIVE)["own"][..., 0])


@pytest.mark.parametrize("game", ["sealed-six", "sealed"])
def test_a_sampled_state_pays_what_the_true_one_does(game):
    """Where the observation names no seat, the mover of the sampled state is `player_0`."""
    for step, states in enumerate(random_states(game, 8)):
        if step % 8 == 6:
            own_choices = states.action_mask.argmax(1)
            sealed, _ = states.step(own_choices)
            other_choices = sealed.action_mask.argmax(1)
            _, rewards = sealed.step(other_choices)
            sampled, _ = td.sample_states(game, states.observe()).step(own_choices)
            assert sampled.step(other_choices)[1] == pytest.approx(rewards)
        if step % 2:
            assert plain(td.sample_states(game, states.observe()).player) == [int(game != "sealed")] * 8


def test_an_observation_of_no_position_is_refused():
    for states in random_states("sealed:n_pieces=3", 1):
        observation = states.observe()["observation"][0]
        for index in range(9, len(observation)):
            changed = observation.copy()
            changed[index] = 1 - changed[index]
            with pytest.raises(ValueError, match="is not one that"):
                td.sample_states("sealed:n_pieces=3", changed)
