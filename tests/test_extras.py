import importlib
import sys

import pytest

import throwdown_env as td


@pytest.mark.parametrize(
    ("adapter", "library", "extra"),
    [
        ("sb3", "stable_baselines3", "train"),
        ("torch", "torch", "torch"),
        ("rllib", "ray", "rllib"),
        ("torchrl", "torchrl", "torchrl"),
        ("tianshou", "tianshou", "tianshou"),
        ("openspiel", "pyspiel", "openspiel"),
    ],
)
def test_an_adapter_without_its_library_says_what_to_install(adapter, library, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"throwdown_env.adapters.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(f"throwdown_env.adapters.{adapter}")


def test_the_sb3_env_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[train\]"'):
        td.make_sb3_env("pairing")
