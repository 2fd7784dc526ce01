"""Throwdown offers the pairing game, its match-up and sealed forms, and Memory as reinforcement-learning environments.

Importing the package registers the games with Gymnasium and PettingZoo. The names in `__init__.pyi` load on first use.
"""

import lazy_loader

from throwdown_env import adapters, games  # noqa: F401  They register the games, and the loaders of saved models.

_NEED_TORCH = {"LearnerVecEnv", "MaskableRecurrentPPO", "recurrent"}  # `import *` must work without it.

__getattr__, _, _public_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted(set(_public_names) - _NEED_TORCH)


def __dir__() -> list[str]:
    return __all__
