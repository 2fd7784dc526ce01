"""For `make test-oldest`: proof of its versions, and the uses of a dependency that its other tests do not reach."""

import sys
from importlib.metadata import requires, version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import throwdown_env as td
from throwdown_env.errors import InputError
from throwdown_env.training.run_folder import RunFolder


@pytest.mark.skipif(not sys.prefix.endswith("-oldest"), reason="for the venv of `make test-oldest`")
def test_every_core_dependency_is_at_its_lower_bound():
    core = [Requirement(line) for line in requires("throwdown-env") if "extra ==" not in line]
    lowest = {each.name: Version(bound.version) for each in core for bound in each.specifier if bound.operator == ">="}
    assert {each.name: Version(version(each.name)) for each in core} == lowest


def test_a_run_folder_is_locked_while_it_is_held(tmp_path):
    with RunFolder(tmp_path).held(), pytest.raises(InputError, match="another process"), RunFolder(tmp_path).held():
        pass
    with RunFolder(tmp_path).held():
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is for Linux")
def test_solutions_are_kept_in_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("THROWDOWN_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    td.solve("pairing-hidden:n_pieces=3,deck_size=4")
    assert list(tmp_path.rglob("*.safetensors"))
