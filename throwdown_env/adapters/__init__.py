"""One module for each outside library. Nothing else in the package imports them."""

import lazy_loader

_LIBRARIES = {"inspect", "jax", "openspiel", "rllib", "sb3", "textarena", "tianshou", "torch", "torchrl"}
__getattr__, _, _ = lazy_loader.attach(__name__, _LIBRARIES)
