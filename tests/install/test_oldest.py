"""For `make test-oldest`: proof of its versions, and the uses of a dependency that its other tests do not reach."""

import sys
from importlib.metadata import requires, version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import throwdown_env as td
from throwdown_env.errors import InputError
from throwdown_env.training.run_folder import RunFolder


@pytest.mark.skipif("-oldest" not in sys.prefix, reason="for the venvs of `make test-oldest`")
def test_every_dependency_is_at_its_lower_bound():
    declared = list(map(Requirement, requires("throwdown-env")))
    if sys.prefix.endswith("extras"):
        tested = [each for each in declared if str(each.marker) in ('extra == "train"', 'extra == "jax"')]
    else:
        tested = [each for each in declared if not each.marker]
    lowest = {
        each.name: Version(bound.version) for each in tested for bound in each.specifier if bound.operator == ">="
    }
    assert {each.name: Version(version(each.name)) for each in tested} == lowest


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
