"""An adapter registers here how to load the models that its library saves, since `agents/` cannot import it.

`adapters/__init__.py` does so, and the package always imports that.
"""

from collections.abc import Callable
from pathlib import Path

from throwdown_env.core.policy import Policy, RecurrentPolicy

SB3_PICKLE = "sb3_pickle"  # the prefix of a model that Stable-Baselines3 saved

ModelLoader = Callable[[Path], Policy | RecurrentPolicy]
_loaders: dict[str, ModelLoader] = {}


def register_model_loader(prefix: str, load: ModelLoader) -> None:
    """Have `load` make the policy of the AGENT `prefix:PATH`."""
    _loaders[prefix] = load


def load_saved_model(prefix: str, path: Path) -> Policy | RecurrentPolicy:
    """Return the policy of the AGENT `prefix:PATH`. This can run any code."""
    return _loaders[prefix](path)
