"""The cache saves time, and never changes a result."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import throwdown_env as td
from throwdown_env.core import solving as cache
from throwdown_env.games.pairing.solvers import best_response, equilibrium, solver
from throwdown_env.support.files import read_tensor_file, write_tensor_file

GAME = "pairing-hidden:n_pieces=3,deck_size=5"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("THROWDOWN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def solved(monkeypatch):
    """The games that were really solved."""
    games, solve = [], equilibrium._solve
    monkeypatch.setattr(equilibrium, "_solve", lambda game: games.append(game) or solve(game))
    return games


def test_a_solution_is_computed_once(folder, solved):
    assert td.solve(GAME) == td.solve(GAME)
    td.make_agent("optimal", f"{GAME},shuffle=true")
    assert len(solved) == len(list(folder.iterdir())) == 1
    td.solve(f"{GAME},reward=margin")
    assert len(solved) == 2


def _flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def _from_a_newer_release(path):
    manifest, tensors = read_tensor_file(path, "cache", cache.FORMAT_VERSION)
    wrong = tensors | {"bounds": np.array([9.0, 9.0])}
    write_tensor_file(path, "cache", cache.FORMAT_VERSION + 1, {"key": manifest["key"]}, wrong)


def _of_another_question(path):
    write_tensor_file(path, "cache", cache.FORMAT_VERSION, {"key": "other"}, {"bounds": np.array([9.0, 9.0])})


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        _flip_last_byte,
        _from_a_newer_release,
        _of_another_question,
    ],
)
def test_an_entry_that_cannot_be_trusted_is_computed_again_and_mended(folder, solved, spoil):
    expected = td.solve(GAME)
    (entry,) = folder.iterdir()
    spoil(entry)
    assert td.solve(GAME) == td.solve(GAME) == expected
    assert len(solved) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(folder, solved):
    expected = td.solve(GAME)
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    assert td.solve(GAME) == expected
    assert list(folder.iterdir()) == [entry]
    shutil.rmtree(folder)
    folder.write_text("a file where the folder should be")
    assert td.solve(GAME) == expected
    assert len(solved) == 3


def test_a_users_agent_never_gets_the_entry_of_its_namesake(folder):
    def thrifty(*arguments, **keywords):
        return td.picker_first(*arguments, **keywords)

    assert td.exploit(GAME, "thrifty").best_response != td.exploit(GAME, "first").best_response
    assert td.exploit(GAME, thrifty).best_response == pytest.approx(td.exploit(GAME, "first").best_response)


def test_entries_of_a_release_are_still_found(folder, solved, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "data" / "formats" / "cache-v1", folder)
    monkeypatch.setattr(best_response.BestResponse, "_search", None)
    assert td.exploit(GAME, "thrifty").exploitability > 0.01
    assert td.evaluate(GAME, "optimal", "thrifty", games=2000).ci95[0] > 0
    assert not solved


def test_best_responses_keep_the_keys_that_a_release_gave_them(monkeypatch):
    keys = []
    monkeypatch.setattr(solver, "cached", lambda _, key, compute: keys.append(key["agent"]) or compute())
    for agent in ("first", "max", "just_max", "thrifty", "random"):
        td.exploit(GAME, agent)
    assert keys == [0, 1, 2, 3, "random"]
