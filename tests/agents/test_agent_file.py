"""Agent files: what they play, and how they are refused."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import throwdown_env as td
from tests.networks import random_network
from tests.playing import random_moves
from throwdown_env.agents.agent_file import FORMAT_VERSION, save_agent_file
from throwdown_env.support.files import read_tensor_file, write_tensor_file

GAME = "pairing-hidden:n_pieces=3,deck_size=5"


def saved(folder, game=GAME):
    save_agent_file(folder / "agent.safetensors", random_network(game), seed=7, steps=1234)
    return folder / "agent.safetensors"


def test_the_manifest(tmp_path):
    manifest, _ = read_tensor_file(saved(tmp_path), "agent", FORMAT_VERSION)
    assert {"format_version", "encoding_version", "network"} <= set(manifest)
    assert (manifest["game"], manifest["seed"], manifest["steps"]) == (GAME, 7, 1234)
    assert manifest["settings"]["open_hands"] is False


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (GAME, GAME),
        (GAME, "pairing:n_pieces=3,deck_size=5,open_hands=false,history=true,reward=margin"),
        ("pairing:hands=1.5 -2 1.5/-2 -2 7", "pairing:hands=1.5 -2 1.5/-2 -2 7,history=true"),
        ("memory:symbols=0 3 7", "memory-no-recall:history=true,reward=win,stall_limit=50"),
        ("memory:reward=win", "memory"),
        ("memory-solo-no-recall", "memory-solo:history=true"),
    ],
)
def test_it_plays_alike_in_other_views_and_rewards(tmp_path, own, other):
    network, agent = td.make_agent(random_network(own), own), td.make_agent(saved(tmp_path, own), other)
    home, away = td.make(own), td.make(other)
    home.reset(seed=0)
    away.reset(seed=0)
    for action in random_moves(away, np.random.default_rng(0)):
        seat = away.agent_selection
        expected = network.probabilities(*home.observe(seat).values())
        assert agent.probabilities(*away.observe(seat, **agent.view).values()) == pytest.approx(expected)
        home.step(action)


@pytest.mark.parametrize(
    ("own", "other", "cause"),
    [
        (GAME, "memory", "cannot play memory"),
        (GAME, "pairing-hidden", "n_pieces=3, not 5; deck_size=5, not 8"),
        (GAME, f"{GAME},open_hands=true", "open_hands=false, not true"),
        ("memory", "memory-solo", "n_players=2, not 1"),
        ("memory", "memory:n_rows=6", "n_rows=4, not 6"),
    ],
)
def test_another_game_is_refused(tmp_path, own, other, cause):
    with pytest.raises(ValueError, match=f"was made for {own}.*{cause}"):
        td.make_agent(saved(tmp_path, own), other)


def test_no_cut_or_changed_byte_goes_unnoticed(tmp_path):
    path = saved(tmp_path)
    whole = path.read_bytes()
    for place in range(0, len(whole), 17):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"agent\.safetensors (is|has) "):
                td.make_agent(path, GAME)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "newer format.*upgrade"),
        ({"encoding_version": 99}, "upgrade"),
        ({"network": "os:system"}, "upgrade"),
        ({"kind": "checkpoint"}, "not a throwdown agent file"),
        ({"settings": None}, "damaged"),
        ({"game": "chess"}, "damaged"),
    ],
)
def test_a_manifest_that_this_release_cannot_use(tmp_path, changes, cause):
    path = saved(tmp_path)
    manifest, tensors = read_tensor_file(path, "agent", FORMAT_VERSION)
    write_tensor_file(path, "agent", FORMAT_VERSION, manifest | changes, tensors)
    with pytest.raises(ValueError, match=cause):
        td.make_agent(path, GAME)


@pytest.mark.parametrize("spoil", [lambda array: array * np.nan, lambda array: array[1:], np.float64])
def test_weights_that_make_no_network(tmp_path, spoil):
    path = saved(tmp_path)
    manifest, tensors = read_tensor_file(path, "agent", FORMAT_VERSION)
    write_tensor_file(path, "agent", FORMAT_VERSION, manifest, {name: spoil(each) for name, each in tensors.items()})
    with pytest.raises(ValueError, match="damaged"):
        td.make_agent(path, GAME)


@pytest.mark.parametrize("content", [pickle.dumps({"weights": [1]}), safetensors.numpy.save({"weights": np.ones(3)})])
def test_a_foreign_file(tmp_path, content):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match="agent file"):
        td.make_agent(tmp_path / "model.safetensors", GAME)


@pytest.mark.slow
def test_it_plays_without_torch(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; import throwdown_env as td; "
        "print(td.evaluate(*sys.argv[1:], games=100, optimum=False).mean_return)"
    )
    arguments = [GAME, str(saved(tmp_path)), "max"]
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert result.stdout.strip() == str(td.evaluate(*arguments, games=100).mean_return), result.stderr


def test_a_manifest_with_numbers_as_keys_is_not_taken_for_damaged(tmp_path):
    write_tensor_file(tmp_path / "file", "agent", 1, {"by_step": {2: "a", 10: "b"}}, {"weights": np.zeros(1)})
    manifest, _ = read_tensor_file(tmp_path / "file", "agent", 1)
    assert manifest["by_step"] == {"2": "a", "10": "b"}
