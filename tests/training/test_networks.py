"""The user's own networks, and the built-in ones on the raw observation."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sb3_contrib import MaskablePPO
from torch import nn

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.manual import ROOT
from tests.playing import random_actions
from tests.training.runs import TINY
from throwdown_env.adapters.sb3 import EquivariantPolicy, as_policy
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import make_learner

OWN = f"{ROOT / 'agents/my_network.py'}:MyNetwork"
MyNetwork = runpy.run_path(str(ROOT / "agents/my_network.py"))["MyNetwork"]
SMALL = {"n_games": 16, "rollout_steps": 4, "steps": 128, "seed": 0}


def midgame(game, n_moves, n_games=32):
    batch, rng = td.make_batch(game, n_games, seed=0), np.random.default_rng(0)
    for _ in range(n_moves):
        batch.step(random_actions(batch.action_mask, rng))
    return batch.observation.astype(np.float32), batch.action_mask.copy()


def test_an_own_network_trains_resumes_and_comes_back_only_with_its_code(tmp_path):
    out, flags = tmp_path / "run", ["--self-play", "--past-copies", 2, "--set", "n_games=16", "--snapshots"]
    first = json_of("train", TINY, "--network", OWN, "--steps", 1, "--out", out, *flags)
    assert first["agent"] == f"{OWN}@{out / 'agent.safetensors'}"
    assert "name it with --network" in refusal_of("train", TINY, "--out", out, "--resume", "--steps", 1)
    moved = shutil.copy(ROOT / "agents/my_network.py", tmp_path / "moved.py")
    second = json_of("train", TINY, "--network", f"{moved}:MyNetwork", "--out", out, "--resume", "--steps", 1)
    assert sorted(int(path.stem) for path in (out / "snapshots").iterdir()) == [first["steps"], second["steps"]]
    assert len(json_of("tournament", TINY, second["agent"], "max", "--games", 10)["ranking"]) == 2
    assert "Name its code" in refusal_of("evaluate", TINY, out / "agent.safetensors")
    assert "my_network" not in (out / "agent.safetensors").read_bytes().decode("latin-1")

    module, (observations, masks) = MyNetwork(resolve_game(TINY).layout.size, 5), midgame(TINY, 2)
    module.load_state_dict({name: torch.tensor(each) for name, each in load_file(out / "agent.safetensors").items()})
    expected = module(torch.tensor(observations))[0].masked_fill(torch.tensor(masks) == 0, -torch.inf).softmax(1)
    assert td.make_agent(second["agent"], TINY).probabilities(observations, masks) == pytest.approx(
        expected.detach().numpy(), abs=1e-6
    )

    Path(moved).write_text(Path(moved).read_text().replace("128", "32"))
    assert "do not fit" in refusal_of("evaluate", TINY, second["agent"])
    assert "do not fit" in refusal_of(
        "train", TINY, "--network", f"{moved}:MyNetwork", "--out", out, "--resume", "--steps", 1
    )


@pytest.mark.slow
def test_an_own_network_learns_by_self_play(tmp_path):
    game = "pairing-hidden:n_pieces=3,deck_size=5"
    run = td.train(game, self_play=True, network=MyNetwork, steps=600_000, seed=0, out=tmp_path)
    exploitability = td.exploit(game, run.policy).exploitability
    assert run.metrics[-1]["exploitability"] == pytest.approx(exploitability)
    assert exploitability < td.exploit(game, "random").exploitability / 3


def test_an_own_recurrent_network(tmp_path):
    source, game = ROOT / "train/recurrent.py", "memory-no-recall:n_rows=2,n_cols=2"
    name = next(
        key
        for key, value in runpy.run_path(str(source)).items()
        if key.endswith("Policy") and value.__module__ == "<run_path>"
    )
    run = td.train(game, self_play=True, past_copies=1, network=f"{source}:{name}", out=tmp_path, **SMALL)
    assert (
        td.evaluate(game, run.agent, "greedy", games=50).mean_return
        == td.evaluate(game, run.policy, "greedy", games=50).mean_return
    )
    assert td.train(game, network=f"{source}:{name}", out=tmp_path, resume=True, steps=1).steps == 192


class Faulty(nn.Module):
    def __init__(self, n_inputs, n_actions):
        super().__init__()
        self.actor, self.critic = nn.Linear(n_inputs, n_actions), nn.Linear(n_inputs, 1)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x: (self.actor(x), self.critic(x)), r"values of shape \(7,\), not \(7, 5\) and \(7, 1\)"),
        (lambda self, x: self.actor(x), "must return logits"),
        (lambda self, x: (self.actor(x) * torch.nan, self.critic(x)[:, 0]), "NaN"),
        (lambda self, x: (self.actor(x).detach(), self.critic(x)[:, 0]), "no parameter"),
        (lambda self, x: (self.actor(x[:, 1:]), self.critic(x)[:, 0]), "raised RuntimeError"),
    ],
)
def test_a_faulty_network_is_refused_before_anything_is_written(forward, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        td.train(TINY, network=type("Net", (Faulty,), {"forward": forward}), out=tmp_path / "run", **SMALL)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--network", "own"], "by its class"),
        (["--network", "net.py"], "must end in the name of a class"),
        (["--network", "equivariant"], "Choose from"),
        (["--network", OWN, "--set", "hidden=8"], "has its sizes in its code"),
    ],
)
def test_a_wrong_flag_is_refused(flags, message, tmp_path):
    assert message in refusal_of("train", TINY, "--out", tmp_path / "run", *flags)


def test_a_runs_record_never_names_code_that_is_run(tmp_path):
    td.train(TINY, network=OWN, out=tmp_path / "run", **SMALL)
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    record = json.loads((tmp_path / "run/run.json").read_text())
    (tmp_path / "run/run.json").write_text(json.dumps(record | {"own_network": f"{tmp_path / 'planted.py'}:MyNetwork"}))
    refusal_of("train", TINY, "--out", tmp_path / "run", "--resume", "--steps", 1)
    assert td.compare(tmp_path / "run").shared["network"].endswith("planted.py:MyNetwork")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("memory:n_rows=2,n_cols=3", "equivariant"),
        ("matchup:n_pieces=3", "mlp"),
        (TINY, "mlp"),
    ],
)
def test_a_raw_network_plays_from_its_file_as_it_was_trained(game, network, tmp_path):
    run = td.train(game, network=network, out=tmp_path, **SMALL | {"learning_rate": 0.05})
    plan = make_config(resolve_game(game), network=network, recipe={"n_games": 32})
    (learner := make_learner(plan)).restore(load_file(tmp_path / "checkpoint.safetensors"))
    observations, masks = midgame(game, 3)
    logits = np.where(masks, learner._model.forward(observations)[0], -np.inf)
    found = td.make_agent(run.agent, game).probabilities(observations, masks)
    assert found == pytest.approx(torch.tensor(logits).softmax(1).numpy(), abs=1e-5)
    assert abs(found - masks / masks.sum(1, keepdims=True)).max() > 1e-3


def test_the_table_network_treats_rows_alike_and_columns_alike():
    (observations, masks), agent = midgame("matchup", 5), td.make_agent("ppo", "matchup")
    rows, columns, parts = [3, 0, 4, 1, 2], [1, 2, 0, 4, 3], td.unflatten(observations, "matchup")
    parts |= {name: parts[name][:, rows][:, :, columns] for name in ("chances", "pairings")}
    parts |= {"own": parts["own"][:, rows], "opponent": parts["opponent"][:, columns]}
    shuffled = np.concatenate([part.reshape(32, -1) for part in parts.values()], 1)
    expected = agent.probabilities(observations, masks)[:, [*rows, 5, 6]]
    assert agent.probabilities(shuffled, masks[:, [*rows, 5, 6]]) == pytest.approx(expected, abs=1e-4)


def test_the_equivariant_policy_for_sb3_saves_and_has_an_exact_exploitability(tmp_path):
    game = "memory:n_rows=2,n_cols=2,stall_limit=2"
    env = td.make_sb3_env(game, 8, seed=0)
    model = MaskablePPO(EquivariantPolicy, env, n_steps=8, learning_rate=0.02, policy_kwargs={"cell_size": 4}, seed=0)
    model.learn(128).save(tmp_path / "model")
    trained, loaded = (td.exploit(game, as_policy(each)) for each in (model, MaskablePPO.load(tmp_path / "model")))
    assert trained.exploitability == loaded.exploitability != td.exploit(game, "random").exploitability
    with pytest.raises(ValueError, match="only Memory"):
        MaskablePPO(EquivariantPolicy, td.make_sb3_env("pairing", 2))


def test_attention_is_the_same_step_by_step_in_a_sequence_and_in_numpy():
    plan = make_config(
        resolve_game("memory-solo-no-recall:n_rows=2,n_cols=3"), network="attention", recipe={"n_games": 4}
    )
    learner = make_learner(plan)
    policy = learner._model.policy
    with torch.no_grad():
        for each in policy.parameters():
            each.normal_(std=0.3)
        observations, starts = torch.rand(80, 3, plan.game.layout.size).round(), torch.zeros(80, 3, dtype=bool)
        starts[[0, 45, 46], [0, 1, 1]] = True
        halves, state = [], policy.initial_state(3)
        for half in (slice(0, 50), slice(50, 80)):
            logits, _, state = policy.unroll(observations[half], state, starts[half])
            halves.append(logits)
    twin = learner.policy()
    state = twin.initial_state(3)
    for observation, start, expected in zip(observations.numpy(), starts.numpy(), torch.cat(halves), strict=True):
        for part in state:
            part[start] = 0
        logits, state = twin.logits(observation, state)
        assert logits == pytest.approx(expected.numpy(), abs=1e-3)
