"""Each outside library has a module here. Of the rest of the package, only the games' OpenSpiel states import one."""

from pathlib import Path

import lazy_loader

from throwdown_env.agents.saved_models import SB3_PICKLE, register_model_loader
from throwdown_env.core.policy import Policy, RecurrentPolicy

_LIBRARIES = {"inspect", "jax", "openspiel", "rllib", "sb3", "textarena", "tianshou", "torch", "torchrl"}
__getattr__, _, _ = lazy_loader.attach(__name__, _LIBRARIES)


def _load_sb3_model(path: Path) -> Policy | RecurrentPolicy:
    from throwdown_env.adapters.sb3 import load_policy  # It imports torch.

    return load_policy(path)


register_model_loader(SB3_PICKLE, _load_sb3_model)
