"""The Inspect tasks, with its mock model and with a server that the test starts."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import inspect_ai
import numpy as np
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import throwdown_env as td
from tests.manual import examples_of
from tests.text.players import remembering

GAME = "memory-solo-no-recall:n_rows=2,n_cols=2,stall_limit=2"


def figures(log):
    assert log.status == "success", log.error
    return {
        f"{score.name} {name}": metric.value for score in log.results.scores for name, metric in score.metrics.items()
    }


def run(task, model, folder, **more):
    (log,) = inspect_ai.eval(
        f"throwdown_env/{task}", model, task_args={"game": GAME, "n": 6}, log_dir=str(folder), display="none", **more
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


def test_a_game_that_a_limit_ended_is_not_scored(tmp_path):
    log = run("play", get_model("mockllm/model", custom_outputs=perfect), tmp_path, message_limit=3)
    assert all(np.isnan(sample.scores["game_regret"].value) for sample in log.samples)


@pytest.fixture
def answers(monkeypatch):
    """The model `openai-api/own/stand-in` plays perfectly, and ends its replies for this `finish_reason`."""
    answers = {"finish_reason": "stop"}

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            choice = {
                "index": 0,
                **answers,
                "message": {"role": "assistant", "content": remembering(messages)},
            }
            body = json.dumps(
                {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in", "choices": [choice]}
            ).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {"OWN_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OWN_API_KEY": "none"}
        for name, value in (variables | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield answers
        server.shutdown()


@pytest.mark.parametrize("task", ["play", "positions"])
def test_with_an_openai_compatible_server(task, answers, tmp_path):
    found = figures(run(task, get_model("openai-api/own/stand-in", memoize=False), tmp_path))
    assert (found["regret mean"], found["invalid_replies mean"]) == (0, 0)


def test_the_manuals_commands_and_replies_that_were_cut_off(answers, tmp_path):
    answers["finish_reason"] = "length"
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
