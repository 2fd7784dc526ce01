"""A user's class that computes something else from the stored weights is neither played nor resumed."""

from pathlib import Path

import pytest

import throwdown_env as td
from tests.training.runs import contents_of
from throwdown_env.agents.agent_file import FORMAT_VERSION
from throwdown_env.errors import InputError
from throwdown_env.support.files import read_tensor_file, write_tensor_file

GAME = "pairing:n_pieces=3,deck_size=4"
STORED = Path(__file__).parents[1] / "data" / "formats" / "agent-v4-own.safetensors"
FEED_FORWARD = """
import torch

class Net(torch.nn.Module):
    def __init__(self, n_inputs, n_actions):
        super().__init__()
        self.body = torch.nn.Linear(n_inputs, 8)
        self.head = torch.nn.Linear(8, n_actions + 1)

    def forward(self, observations):
        outputs = self.head(torch.relu(self.body(observations)))
        return outputs[:, 1:], outputs[:, 0]
"""
RECURRENT = """
import torch
from throwdown_env.recurrent import LstmPolicy

class Net(LstmPolicy):
    def unroll(self, observations, state, starts):
        return super().unroll(torch.relu(observations), state, starts)
"""
TANH = FEED_FORWARD.replace("relu", "tanh")
REFUSAL = "Net is not the network that .* was trained with: from the same weights it computes other outputs"


def written(code, folder):
    (folder / "net.py").write_text(code)
    return f"{folder / 'net.py'}:Net"


def train(code, folder, game=GAME, **more):
    return td.train(game, network=written(code, folder), steps=1, n_games=4, seed=0, out=folder / "run", **more)


@pytest.fixture(autouse=True)
def no_table(monkeypatch):
    monkeypatch.setattr("throwdown_env.training.loop.Run.conclude", lambda _: None)


@pytest.mark.parametrize(
    ("game", "code"),
    [(GAME, FEED_FORWARD), ("memory-solo-no-recall:n_rows=2,n_cols=2,stall_limit=2", RECURRENT)],
    ids=["feed-forward", "recurrent"],
)
def test_an_edited_network_is_refused_and_a_tidied_one_goes_on(game, code, tmp_path):
    first = train(code, tmp_path, game)
    before = contents_of(tmp_path / "run")
    edited = code.replace("relu", "tanh")
    with pytest.raises(InputError, match=REFUSAL):
        td.make_agent(f"{written(edited, tmp_path)}@{tmp_path / 'run/agent.safetensors'}", game)
    with pytest.raises(InputError, match=REFUSAL):
        train(edited, tmp_path, game, resume=True)
    assert contents_of(tmp_path / "run") == before
    tidied = code.replace("torch.relu", "torch.nn.functional.relu")
    assert train(tidied, tmp_path, game, resume=True).steps == 2 * first.steps


def test_other_first_weights_do_not_hinder_a_resumption(tmp_path):
    first = train(FEED_FORWARD, tmp_path)
    with_zeros = FEED_FORWARD.replace("+ 1)\n", "+ 1)\n        torch.nn.init.zeros_(self.head.bias)\n")
    assert train(with_zeros, tmp_path, resume=True).steps == 2 * first.steps


def test_a_run_whose_agent_has_no_outputs_is_judged_by_its_checkpoint(tmp_path):
    first = train(FEED_FORWARD, tmp_path)
    agent = tmp_path / "run/agent.safetensors"
    manifest, tensors = read_tensor_file(agent, "agent", FORMAT_VERSION)
    del manifest["sample_outputs"], manifest["format_version"]
    write_tensor_file(agent, "agent", 3, manifest, tensors)
    assert td.evaluate(GAME, f"{written(FEED_FORWARD, tmp_path)}@{agent}", "max", games=10).games == 10
    with pytest.raises(InputError, match=r"cannot resume with another network: .*Net has changed since the run"):
        train(TANH, tmp_path, resume=True)
    assert train(FEED_FORWARD, tmp_path, resume=True).steps == 2 * first.steps


def test_a_stored_file_still_knows_its_network(tmp_path):
    """It fails if the sample observations change."""
    assert td.evaluate(GAME, f"{written(FEED_FORWARD, tmp_path)}@{STORED}", "max", games=10).games == 10
    with pytest.raises(InputError, match=REFUSAL):
        td.evaluate(GAME, f"{written(TANH, tmp_path)}@{STORED}", "max", games=10)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float16"])
def test_a_network_in_another_dtype_is_told_what_train_needs(dtype, tmp_path):
    code = FEED_FORWARD.replace("+ 1)\n", f"+ 1)\n        self.to(torch.{dtype})\n")
    with pytest.raises(InputError, match=f"has parameters in {dtype}, but train works in float32"):
        train(code, tmp_path)
