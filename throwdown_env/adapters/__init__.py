"""Each outside library has a module here.

- `jax`, `openspiel`, `rllib`, `textarena` and `torchrl` give the games in that library's form, and `inspect` as tasks.
- `jax`, `openspiel`, `rllib`, `sb3`, `tianshou` and `torch` have `as_policy`, which makes a model one of our policies.

The manual's page of terms explains GAME (such as `"memory:n_rows=2"`), AGENT (such as `"optimal"`) and view.
The rest of the package imports no adapter, but for the games' OpenSpiel states.
"""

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
