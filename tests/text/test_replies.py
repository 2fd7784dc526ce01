"""Finding the move in a reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import throwdown_env as td

MEANT = {
    "memory": (
        6,
        [
            *("2,3", " 2 3\n", "(2, 3)", "[2 3]", "[2,3].", "r2c3", "Row 2, Column 3", "row 2 and column 3"),
            *("\uff12\uff0c\uff13", "\u0662\u060c\u0663", "我翻开2,3。", "Ich drehe 2,3 um, also (2, 3).", "_2,3_"),
            *(r"\boxed{2,3}", r"$\boxed{(2,\,3)}$", r"So \[ \boxed{\text{2, 3}} \] it is, not 1,1"),
            *("<answer>2,3</answer> 1,1", r"\boxed{1,1} No: <answer>2,3", r"<answer>1,1</answer> No: \boxed{2,3}"),
            *("<answer>\n[2 3]\n</answer>", "**2,3**", "`2,3`", "```\n2,3\n```", "### Move\n- **[2, 3]**"),
            *("<think>[1,1]? \\boxed{4,4}</think>\n2,3", "1,1 was A</think>[2,3]", "[2,3]<think>or 1,1?</think>"),
            *("[THINK]1,1[/THINK]2,3", "analysisMaybe [1,1].assistantfinal[2,3]"),
            "<|channel|>analysis<|message|>[1,1]?<|end|><|start|>assistant<|channel|>final<|message|>[2,3]<|return|>",
            *("[1,1] was A. [1,2] was B.\nMy move: 2,3", "[2,3]\nIt should match 1,1, I hope."),
            *("2,3\n\nIf it fails I will turn 1,2 next.", "I have seen 1,1 and 1,2.\n2,3", "[1,1]?\n[2,3]\nZug: r2c3"),
            *("Move: [2,3]\n\nReason: I have not seen [1,1]", "不是1,1\n答案\uff1a【2,3】"),
            *("x" * 2**20 + " [2,3]", "[2,3]\n" + "x" * 5000 + " and not 1,1"),
        ],
    ),
    "pairing": (
        2,
        [
            *("3", "3.", "3.0", "[3]", "So...3", "player_1 waits, so I play 3, yes 3.0", "5 is high.\nAnswer: **3**"),
            *("[3]\nThen I can play 5 later.", "[3]\nI keep **5** for later.", "**Move:** 3\nThis saves 5"),
        ],
    ),
    "matchup": (2, ["A3", "a3", "选A3吧", "A1 has 60% against B2, so:\n[A3]", r"\boxed{\textbf{A3}}"]),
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
        ("<answer></answer> 2,3", "your answer names no move"),
        ("<think>2,3", "inside its reasoning"),
        ("[2,3] <think>or rather", "inside its reasoning"),
        ("<|channel|>analysis<|message|>perhaps [1,1]", "inside its reasoning"),
        ("analysisPerhaps [1,1]", "inside its reasoning"),
        ("[THINK]maybe [1,1][/THINK]", "names no move"),
        ("\\boxed{1,1", "inside its answer"),
        ("[2,3] instead of [1,1]", "several moves"),
        ("[2,3] statt [1,1]", "several moves"),
        ("[2,3] (not [1,1])", "several moves"),
        ("I turn [2,3]. The last card I saw was at 1,1.", "several moves"),
        ("[1,1] is risky, so I turn 2,3", "several moves"),
        ("I turn 2,3 " + "x" * 5000 + " and not 1,1", "several moves"),
        ("[1,1]\n[1,2]", "several moves"),
        ("I turn 2,3.\nThe one card that I must not turn is: 1,1", "several moves"),
        ("<answer>1,1 or 1,2</answer>", "several moves"),
        ("\\boxed{9,9} or else 2,3", "off the board"),
        ("1,2,3", "not a row and a column"),
        ("__import__('os').abort()", "names no move"),
        ("\x1b[2Jé", "names no move"),
        ("[" * 2**20, "names no move"),
        ("<answer>" * 2**17, "names no move"),
        ("1 " * 2**19 + "2 2 x", "not a row and a column"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_reply_without_a_move_gets_the_reason_and_changes_nothing(reply, reason):
    env, before = step("memory", reply)
    observation = env.observe("player_0")
    assert reason in observation
    assert "in this form: <answer>[1,1]</answer>" in observation
    assert observation in env.observation_space("player_0")
    assert env.get_state()._rows.tolist() == before._rows.tolist()


@given(st.sampled_from(list(MEANT)), st.text() | st.text("[]{}<>*\\ ,.\n0123456789ABe-"))
def test_any_text_is_either_a_move_or_counted(game, reply):
    env, before = step(game, reply)
    assert env.infos["player_0"]["invalid_replies"] == (env.get_state()._rows.tolist() == before._rows.tolist())
