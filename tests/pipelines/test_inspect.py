"""The Inspect tasks, with its mock model and with a server that the test starts."""

import os
import subprocess
import sys
import threading
import zlib
from pathlib import Path
from types import SimpleNamespace

import inspect_ai
import numpy as np
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import throwdown_env as td
from tests.manual import examples_of
from tests.pipelines.chat_server import answer, chat_server
from tests.text.players import legal_moves, remembering

GAME = "memory-solo-no-recall:n_rows=2,n_cols=2,stall_limit=2"


def figures(log):
    assert log.status == "success", log.error
    return {
        f"{score.name} {name}": metric.value for score in log.results.scores for name, metric in score.metrics.items()
    }


def run(task, model, folder, game=GAME, n=6, **more):
    (log,) = inspect_ai.eval(
        f"throwdown_env/{task}", model, task_args={"game": game, "n": n}, log_dir=str(folder), display="none", **more
    )
    return log


def perfect(messages, *_):
    output = ModelOutput.from_content(
        "mockllm", remembering([{"role": each.role, "content": each.text} for each in messages])
    )
    output.usage = ModelUsage()  # Without it, the mock downloads a tokenizer to count with.
    return output


@pytest.mark.parametrize("task", ["play", "positions"])
def test_perfect_play_has_no_regret(task, tmp_path):
    found = figures(run(task, get_model("mockllm/model", custom_outputs=perfect), tmp_path))
    assert (found["regret mean"], found["regret stderr"], found["invalid_replies mean"]) == (0, 0, 0)


@pytest.fixture
def server(monkeypatch):
    """It serves the model `openai-api/own/stand-in`, which plays perfectly until a test sets `respond`."""
    server = SimpleNamespace(respond=lambda messages: answer(remembering(messages)))
    with chat_server(lambda messages: server.respond(messages), "OWN", monkeypatch):
        yield server


def served():
    return get_model("openai-api/own/stand-in", memoize=False)


@pytest.mark.parametrize("task", ["play", "positions"])
def test_with_an_openai_compatible_server(task, server, tmp_path):
    found = figures(run(task, served(), tmp_path))
    assert (found["regret mean"], found["invalid_replies mean"]) == (0, 0)


def any_legal_move(messages):
    moves = legal_moves(messages)
    return answer(f"[{moves[zlib.crc32(str(messages).encode()) % len(moves)]}]")


def no_move(messages):
    return answer("I would rather not.")


def scores_of(log, name):
    return np.array([sample.scores["game_regret"].value[name] for sample in log.samples])


@pytest.mark.parametrize("model", [any_legal_move, no_move])
def test_a_limit_never_improves_a_games_regret(model, server, tmp_path):
    server.respond = model
    whole = run("play", served(), tmp_path, n=10)
    cut = run("play", served(), tmp_path, n=10, message_limit=13)
    is_long = np.array([len(sample.messages) > 13 for sample in whole.samples])
    assert is_long.any()
    assert scores_of(cut, "cut_short").tolist() == is_long.tolist()
    assert (scores_of(cut, "regret") >= scores_of(whole, "regret")).all()
    assert scores_of(cut, "regret")[~is_long].tolist() == scores_of(whole, "regret")[~is_long].tolist()
    assert figures(cut)["regret mean"] == pytest.approx(scores_of(cut, "regret").mean())
    assert figures(cut)["regret mean"] >= figures(whole)["regret mean"] > 0
    assert (figures(whole)["cut_short mean"], figures(cut)["cut_short mean"]) == (0, pytest.approx(is_long.mean()))


def figures_of_a_model_that_falls_silent(game, n_games, n_replies):
    """The means that the text environment gives a perfect model whose later replies are empty."""
    totals = {"regret mean": 0, "return mean": 0, "invalid_replies mean": 0}
    for seed in range(n_games):
        env = td.make_text(game, regret=True)
        env.reset(seed=seed)
        messages = []
        for _ in env.agent_iter():
            text, reward, is_over, _, info = env.last()
            totals["regret mean"] += info["regret"] / n_games
            totals["return mean"] += reward / n_games
            messages.append({"role": "user", "content": text})
            if is_over:
                totals["invalid_replies mean"] += info["invalid_replies"] / n_games
                break
            env.step(remembering(messages) if len(messages) <= n_replies else "")
    return totals


@pytest.mark.parametrize("cause", ["message_limit", "time_limit", "context", "error"])
def test_the_rest_of_a_game_that_is_cut_short_counts_as_invalid_replies(cause, server, tmp_path):
    has_ended = threading.Event()

    def respond(messages):
        if len(messages) > 3 and cause == "context":
            return 400, {"error": {"code": "context_length_exceeded", "message": "The limit is 1,2 tokens."}}
        if len(messages) > 3 and cause == "error":
            return 400, {"error": {"message": "No."}}
        if len(messages) > 3:
            has_ended.wait(60)
        return answer(remembering(messages))

    server.respond = respond
    options = {
        "message_limit": {"message_limit": 5},
        "time_limit": {"time_limit": 4},
        "context": {},
        "error": {"fail_on_error": False, "score_on_error": True},
    }
    log = run("play", served(), tmp_path, n=2, epochs=2, **options[cause])
    has_ended.set()
    expected = figures_of_a_model_that_falls_silent(GAME, 2, n_replies=2) | {"cut_short mean": 1}
    assert {name: figures(log)[name] for name in expected} == pytest.approx(expected)
    assert expected["regret mean"] > 0
    for sample in log.samples:
        assert [message.role for message in sample.messages] == ["user", "assistant", "user", "assistant", "user"]


@pytest.mark.parametrize("finish_reason", ["abort", "error", "model_length", None])
def test_a_reply_that_did_not_end_by_itself_is_invalid(finish_reason, server, tmp_path):
    server.respond = lambda messages: answer(remembering(messages), finish_reason)
    assert figures(run("positions", served(), tmp_path, n=2))["invalid_replies mean"] == 1


def test_a_servers_refusal_does_not_become_the_models_turn(server, tmp_path):
    server.respond = lambda messages: (400, {"error": {"code": "content_filter", "message": "See rule 1,2."}})
    log = run("play", served(), tmp_path, n=1)
    assert {message.text for message in log.samples[0].messages[1::2]} == {"(no reply)"}
    expected = figures_of_a_model_that_falls_silent(GAME, 1, n_replies=0) | {"cut_short mean": 0}
    assert {name: figures(log)[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("task", ["play", "positions"])
def test_a_provider_that_gives_no_stop_reason_is_refused(task, monkeypatch, tmp_path):
    monkeypatch.setattr("throwdown_env.adapters.inspect._PROVIDERS_WITHOUT_A_STOP_REASON", ["mockllm"])
    log = run(task, get_model("mockllm/model", custom_outputs=perfect), tmp_path, n=1)
    assert "the provider mockllm does not say whether a reply ended by itself" in log.error.message


def test_the_manuals_commands_and_replies_that_were_cut_off(server, tmp_path):
    server.respond = lambda messages: answer(remembering(messages), "length")
    ((_, lines),) = examples_of("docs/language-models.md", "Evaluate with Inspect")
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MODEL": "openai-api/own/stand-in",
    }
    subprocess.run(["sh", "-ec", lines], cwd=tmp_path, env=variables, check=True, capture_output=True)
    games, decisions = (read_eval_log(next(tmp_path.glob(f"logs/*_{name}_*"))) for name in ("play", "positions"))
    worst = np.array(
        [max(row["regrets"]) for row in td.text_positions("memory-solo-no-recall:n_rows=2,stall_limit=2", 20)]
    )
    assert figures(decisions) == pytest.approx(
        {"regret mean": worst.mean() + 1, "regret stderr": worst.std(ddof=1) / 20**0.5, "invalid_replies mean": 1}
    )
    assert figures(games)["regret mean"] >= figures(games)["invalid_replies mean"] > 0
