"""Finding the move in a reply."""

import json
from pathlib import Path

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
            "x" * 2**20 + " [2,3]",
            *("<answer>[2,3]</answer> in an <answer> tag, or an <answer> tag", "[2,3]. Should it be in <answer>?"),
            *("Not 1,1. <answer>[2,3]<|end|>", "In the <answer> tag goes 2,3", r"\boxed{2,3}, not 1,1, for <answer>"),
            "<|channel>thought\n<answer>1,1</answer><channel|>Reasoning is done: 2,3",
            "<|channel|>analysis<|message|>1,1<|channel|>commentary<|message|>4,4<|channel|>final<|message|>2,3",
            "<think><reasoning>no</reasoning><answer>1,1</answer></think>2,3",
            *("<answer>2,3</answer><reason>I know 1,1</reason>", "2,3 (I think)", "2,3 (I think it pays in the end)"),
            *("2,3 (reasonable)", r"\textbf{Reasoning:} not 1,1. \boxed{2,3}", '{"reason": "new", "move": "2,3"}'),
        ],
    ),
    "pairing": (
        2,
        [
            *("3", "3.", "3.0", "[3]", "So...3", "player_1 waits, so I play 3, yes 3.0"),
            *("You hold: 5.\n<answer>[3]</answer>", "<|channel|>analysis5?<|channel|>final3"),
        ],
    ),
    "matchup": (2, ["A3", "a3", "选A3吧", "A1 is weak: <answer>A3</answer>", r"\boxed{\textbf{A3}}"]),
}

REFERENCE_FILE = Path(__file__).parents[1] / "data" / "replies.jsonl"
REFERENCE = [json.loads(line) for line in REFERENCE_FILE.read_text(encoding="utf-8").splitlines()]
MARKERS = [
    ("<mm:think>", "</mm:think>"),
    ("<extended_thinking>", "</extended_thinking>"),
    ('<think effort="high">', "</think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|startthought|>", "<|endthought|>"),
    ("<ThinkStart>", "<ThinkEnd>"),
    ("<\uff5cbegin▁of▁thinking\uff5c>", "<\uff5cend▁of▁thinking\uff5c>"),
    ("<|think>", "<think|>"),
    ("[Start thinking]", "[End thinking]"),
    ("[[reason]]", "[[/reason]]"),
    ("【reasoning】", "【/reasoning】"),
    ("⟨thoughts⟩", "⟨/thoughts⟩"),
    ("{think}", "{/think}"),
    ("(think)", "(/think)"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>reasoning<|message|>", "<|channel|>final<|message|>"),
]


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
        ("<answer>1,1 or\n1,2</answer>", "several moves"),
        ("[1,1] was A.\nMy move: 2,3", "several moves"),
        ("<answer>2,3</answer> has the <answer> tag, as 1,1 is known", "several moves"),
        ("<answer>[1,1]</answer> No: <answer>[2,", "inside its answer"),
        ("<think><reasoning>no</reasoning><answer>1,1</answer>", "inside its reasoning, which <think> opens"),
        ("<|channel>thought\n</think><answer>1,1</answer>", "inside its reasoning"),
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


def move_played(reply):
    """The cell that the reply turns as the first move of a game, or `None` if it is invalid."""
    env = td.make_text("memory-solo-no-recall")
    env.reset(seed=0)
    env.step(reply)
    if env.infos["player_0"]["invalid_replies"]:
        return None
    return env.observe("player_0").removeprefix("You turn ").partition(":")[0]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: ascii(case["reply"])[:40])
def test_the_reference_replies(case):
    assert move_played(case["reply"]) == case["move"]


@pytest.mark.parametrize(("opening", "closing"), MARKERS, ids=ascii)
def test_a_draft_between_any_markers_of_reasoning_is_never_played(opening, closing):
    draft = "perhaps <answer>[1,1]</answer>"
    assert move_played(f"{opening}{draft}{closing}[2,3]") == "2,3"
    assert move_played(f"{draft}{closing}[2,3]") == "2,3"
    assert move_played(f"{opening}{draft}{closing}") is None
    assert move_played(f"{opening}{draft}") is None


def test_a_line_of_our_own_prompt_is_not_taken_for_the_move():
    env, before = step("pairing", "You hold: 5.\nI choose [2].")
    assert env.get_state()._rows.tolist() == before._rows.tolist()
    assert "names several moves" in env.observe("player_0")
    assert "in this form: <answer>[1]</answer>" in env.observe("player_0")


@given(st.sampled_from(list(MEANT)), st.text() | st.text("[]{}<>*\\ ,.\n0123456789ABe-"))
def test_any_text_is_either_a_move_or_counted(game, reply):
    env, before = step(game, reply)
    assert env.infos["player_0"]["invalid_replies"] == (env.get_state()._rows.tolist() == before._rows.tolist())
