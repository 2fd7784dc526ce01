"""`text_agent`."""

import gc
import json
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import json_of, text_of
from tests.playing import random_actions
from tests.text.players import first_legal, remembering, thrifty, told

SCRIPTED = "tests.text.players:scripted"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_text_alone_is_enough_to_clear_memory_without_regret():
    result = td.analyze("memory-solo-no-recall", td.text_agent(remembering), games=20)
    assert (result.regret, result.stalled, result.text_agents["remembering"]["invalid_replies"]) == (0, 0, 0)
    kinds = td.analyze("memory-no-recall", td.text_agent(remembering), "random", games=6).by_kind
    assert kinds["missed a known match"] == 0  # So it was told the other seat's cards too.


@pytest.mark.parametrize(
    "game", ["pairing-hidden", "pairing-open:shuffle=true", "pairing:hands=1.5 -2 1.5 7/-2 -2 7 3"]
)
def test_the_text_alone_is_enough_to_play_thrifty(game, tmp_path):
    td.evaluate(game, td.text_agent(thrifty, transcripts=tmp_path / "all.jsonl"), "random", games=30, optimum=False)
    env, picker = td.make(game), td.make_agent("thrifty", game)
    transcripts = lines_of(tmp_path / "all.jsonl")
    assert len(transcripts) == 30
    for each in transcripts:
        env.reset(options=each["deal"])
        for action in each["actions"]:
            if env.agent_selection == f"player_{each['seat']}":
                assert action == picker.act(env.observe(env.agent_selection))
            env.step(action)
        assert (each["finished"], each["return"]) == (True, env.rewards[f"player_{each['seat']}"])


def test_it_is_told_what_make_text_tells(tmp_path):
    game = "memory-no-recall:n_rows=2,n_cols=3,n_players=3"
    td.evaluate(game, "forgetful", td.text_agent(remembering, transcripts=tmp_path / "all.jsonl"), games=6)
    for each in lines_of(tmp_path / "all.jsonl"):
        (env := td.make_text(game)).reset(options=each["deal"])
        seat, texts = f"player_{each['seat']}", []
        for action in each["actions"]:
            texts += [env.observe(seat)] * (env.agent_selection == seat)
            env.step(f"{action // 3 + 1},{action % 3 + 1}")
        assert "\n".join([*texts, env.observe(seat)]) == told(each["messages"])


def test_games_wait_at_once_and_that_changes_no_result():
    barrier, lock, waiting = threading.Barrier(5, timeout=60), threading.Lock(), [0, 0]

    def generate(messages):
        with lock:
            waiting[0] += 1
            waiting[1] = max(waiting)
        barrier.wait()
        with lock:
            waiting[0] -= 1
        return first_legal(messages)

    together = td.evaluate("pairing-hidden", td.text_agent(generate, concurrency=5), "random", games=20)
    alone = td.evaluate("pairing-hidden", td.text_agent(first_legal), "random", games=20)
    assert (waiting[1], together.ci95) == (5, alone.ci95)


def test_bad_replies_are_counted_beside_every_result(tmp_path):
    agent = td.text_agent(
        lambda messages: [None, "", "<b>x</b>" * 2**13][len(messages) // 2 % 3], transcripts=tmp_path / "t.jsonl"
    )
    agent.name, counts = "mute", {"replies": 130, "invalid_replies": 130, "moves": 65, "random_moves": 65}
    results = (
        td.evaluate("pairing", agent, "max"),
        td.tournament("pairing", [agent, "max"]),
        td.analyze("pairing", agent),
    )
    for number, result in enumerate(results):
        assert (result.games, result.text_agents) == (10, {"mute": counts})
        assert "mute: 65 of its 65 moves were made at random" in str(result)
        assert not number or "65 of its 65 moves" in td.write_report(result, tmp_path / str(number)).read_text()
    assert results[0].by_opponent[0].random_moves == 65
    assert max(len(message["content"]) for message in lines_of(tmp_path / "t.jsonl")[0]["messages"]) == 50_000
    assert all(message["content"].strip() for each in lines_of(tmp_path / "t.jsonl") for message in each["messages"])


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (OSError("no credit"), "raised OSError: no credit"),
        (KeyboardInterrupt(), ""),
        ({}, "must return text, not dict"),
    ],
)
def test_an_error_or_ctrl_c_loses_no_conversation(fault, message, concurrency, tmp_path):
    replies = []

    def generate(messages):
        if len(replies) >= 70:
            if isinstance(fault, BaseException):
                raise fault
            return fault
        replies.append(None)
        return first_legal(messages)

    agent = td.text_agent(generate, concurrency=concurrency, transcripts=tmp_path / "t.jsonl")
    with pytest.raises((ValueError, KeyboardInterrupt), match=message or None):
        td.evaluate("pairing", agent, "max", games=100)
    transcripts = lines_of(tmp_path / "t.jsonl")
    assert [each["finished"] for each in transcripts] == [True] * 8 + [False] * 8
    assert sum(message["role"] == "assistant" for each in transcripts for message in each["messages"]) == len(replies)


def test_as_an_opponent_a_failed_call_leaves_the_game_as_it_was(tmp_path):
    calls, rng = [], np.random.default_rng(0)

    def generate(messages):
        calls.append(None)
        if len(calls) == 9:
            raise TimeoutError
        return thrifty(messages)

    opponent = td.text_agent(generate, transcripts=tmp_path / "t.jsonl")
    text, plain = (
        gymnasium.make_vec("throwdown/Pairing-v0", 2, game="pairing-hidden", opponent=each)
        for each in (opponent, "thrifty")
    )
    info, n_failures = [envs.reset(seed=0)[1] for envs in (text, plain)][0], 0  # noqa: RUF015
    for _ in range(12):
        actions = random_actions(info["action_mask"], rng)
        try:
            observations = text.step(actions)[0]
        except ValueError:
            observations, n_failures = text.step(actions)[0], n_failures + 1
        expected, *_, info = plain.step(actions)
        assert observations.tolist() == expected.tolist()
    del text
    gc.collect()
    assert (n_failures, [each["finished"] for each in lines_of(tmp_path / "t.jsonl")]) == (
        1,
        [True, True, False, False],
    )


def test_the_commands_take_it_and_advise_a_stall_limit_first(capsys):
    assert json_of("evaluate", "matchup", SCRIPTED, "first")["mean_return"] == pytest.approx(0)
    assert "0 of its 13 moves were made at random" in text_of("watch", "pairing", SCRIPTED, "--delay", 0)
    assert "offers 2" in text_of("play", "pairing", SCRIPTED, typed="1\nq\n")
    for limit, is_advised in ((40, True), (2, False)):
        seen = []
        agent = td.text_agent(lambda messages, seen=seen: seen.append(capsys.readouterr().err) or remembering(messages))
        td.evaluate(f"memory-solo:n_rows=2,n_cols=2,stall_limit={limit}", agent, games=2)
        assert ["stall_limit=2" in each for each in seen[:2]] == [is_advised, False]


def test_what_it_cannot_do_is_refused(tmp_path):
    agent, env = td.text_agent(first_legal), td.make("pairing")
    env.reset(seed=0)
    (tmp_path / "notes.txt").write_text("mine")
    for call, message in [
        (lambda: td.make_agent(agent, "pairing").act(env.observe("player_0")), "must be told every move"),
        (lambda: td.exploit("memory", agent, estimate=True), "needs probabilities"),
        (lambda: td.text_agent("gpt"), "must be a function"),
        (lambda: td.text_agent(first_legal, concurrency=0), "concurrency"),
        (lambda: td.text_agent(first_legal, transcripts=tmp_path / "notes.txt"), "holds something other"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_stored_transcript_can_be_added_to(tmp_path):
    stored = (Path(__file__).parents[1] / "data/formats/transcript-v1.jsonl").read_text()
    (path := tmp_path / "t.jsonl").write_text(stored)
    td.evaluate("pairing:n_pieces=1", td.text_agent(first_legal, transcripts=path), "max", games=1)
    assert path.read_text().startswith(stored)
    assert set(lines_of(path)[0]) <= set(lines_of(path)[-1])


TERMINATED = """
import os, signal, sys, time, gymnasium, throwdown_env as td

def generate(messages):
    if len(messages) > 1:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(600)
    return "no move"

agent = td.text_agent(generate, concurrency=2, transcripts=sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "use",
    ["td.evaluate('pairing', agent, 'max')", "gymnasium.make('throwdown/Pairing-v0', opponent=agent, seat=1).reset()"],
)
def test_sigterm_loses_no_conversation(use, tmp_path):
    assert subprocess.run([sys.executable, "-c", TERMINATED + use, tmp_path / "t.jsonl"], timeout=200).returncode == 143
    transcripts = lines_of(tmp_path / "t.jsonl")
    assert "no move" in [message["content"] for each in transcripts for message in each["messages"]]
    assert not any(each["finished"] for each in transcripts)


def test_closing_a_text_environment_writes_its_opponents_unfinished_game(tmp_path):
    opponent = td.text_agent(first_legal, transcripts=tmp_path / "all.jsonl")
    env = td.make_text("pairing", opponent=opponent, seat=1)
    env.reset(seed=0)
    env.close()
    assert [line["finished"] for line in lines_of(tmp_path / "all.jsonl")] == [False]
