"""Finding the move in a reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import throwdown_env as td

MEANT = {
    "memory": (
        6,
        [
            *(
                "2,3",
                " 2 3\n",
                "(2, 3)",
                "[2 3]",
                "[2,3].",
                "r2c3",
                "Row 2, Column 3",
                "row 2 and column 3",
                "\uff12\uff0c\uff13",
            ),
            *(
                r"\boxed{2,3}",
                r"$\boxed{(2,\,3)}$",
                r"So \[ \boxed{\text{2, 3}} \] it is, not 1,1",
                "<answer>2,3</answer> 1,1",
            ),
            *("<answer>\n[2 3]\n</answer>", "**2,3**", "`2,3`", "```\n2,3\n```", "### Move\n- **[2, 3]**"),
            *("<think>[1,1]? \\boxed{4,4}</think>\n2,3", "1,1 was A</think>[2,3]", "1,1 was A and 1,2 was B, so 2,3"),
            *(
                "I turn [2,3] to match 1,1.",
                "[1,1] was A. [1,2] was B.\nMy move: 2,3",
                "[2,3]\nIt should match 1,1, I hope.",
            ),
            *(
                "2,3\n\nIf it fails I will turn 1,2 next.",
                "I have seen 1,1 and 1,2.\n2,3",
                "I could turn 1,1, but I will flip the card at 2,3 instead.",
                "x" * 2**20 + " [2,3]",
            ),
        ],
    ),
    "pairing": (
        2,
        [
            *("3", "3.", "3.0", "[3]", "I reveal 3 to beat their 2.", "player_1 holds 1 2 3 4 5. The answer is 3"),
            *("Not 5, and not 1. Final answer: **3**", "If I play 5, I lose. I'll put up my 3, and keep 4."),
            *("[3]\nThen I can play 5 later.", "[3]\nI keep **5** for later.", "**Move:** 3\nThis saves 5"),
            *("I reveal 3. Next turn I will play 5.", "I play 5. If they offer 4, I lose, so I play 3"),
            *("1. They hold 5.\n2. I play 3 and keep 4.", "[5]\nWait, if I keep it: [3]"),
        ],
    ),
    "matchup": (2, ["A3", "a3", "[3]", "A1 has 60% against B2, so A3", r"\boxed{\textbf{A3}}"]),
}


def step(game, reply):
    (env := td.make_text(game, first_player=0) if game == "memory" else td.make_text(game)).reset(seed=0)
    before = env.get_state()
    env.step(reply)
    return env, before


@pytest.mark.parametrize(
    ("game", "action", "reply"),
    [(game, action, reply) for game, (action, replies) in MEANT.items() for reply in replies],
    ids=lambda value: ascii(value)[:40],
)
def test_a_reply_is_read_as_it_is_meant(game, action, reply):
    env, before = step(game, reply)
    assert env.infos["player_0"]["invalid_replies"] == 0
    assert env.get_state()._rows.tolist() == before.step([action])[0]._rows.tolist()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "your reply is empty"),
        ("<answer></answer> 2,3", "your answer is empty"),
        ("<think>2,3", "inside its reasoning"),
        ("[1,1] and [1,2]", "several moves"),
        ("1,1 or 1,2 might do", "several moves"),
        ("\\boxed{9,9} or else 2,3", "off the board"),
        ("__import__('os').abort()", "not a row and a column"),
        ("\x1b[2Jé", "not a row and a column"),
        ("[" * 2**20, "not a row and a column"),
        ("<answer>" * 2**17, "empty"),
        ("1 " * 2**19 + "2 2 x", "several moves"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_reply_without_a_move_gets_the_reason_and_changes_nothing(reply, reason):
    env, before = step("memory", reply)
    observation = env.observe("player_0")
    assert reason in observation
    assert observation in env.observation_space("player_0")
    assert env.get_state()._rows.tolist() == before._rows.tolist()


@given(st.sampled_from(list(MEANT)), st.text() | st.text("[]{}<>*\\ ,.\n0123456789ABe-"))
def test_any_text_is_either_a_move_or_counted(game, reply):
    env, before = step(game, reply)
    assert env.infos["player_0"]["invalid_replies"] == (env.get_state()._rows.tolist() == before._rows.tolist())
