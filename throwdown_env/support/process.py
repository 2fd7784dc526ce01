"""This module looks after what work shares with its process: the global random generators, and the thread counts."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


def seed_generators(seed: int) -> None:
    """Seed the global random generators of Python and NumPy, and that of torch if it is loaded."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch = sys.modules.get("torch")
    if torch is not None:
        torch.manual_seed(seed)


@contextmanager
def generators_kept() -> Iterator[None]:
    """Put the global random generators back after this block, as they were before it."""
    torch = sys.modules.get("torch")
    with ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch is not None:
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                afterwards.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield


def use_one_thread() -> None:
    """Limit torch and the numerical libraries to one thread.

    Our small networks gain nothing from more, and a seed then gives the same agent on any count of cores.
    """
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    if torch is not None:
        torch.set_num_threads(1)
    threadpool_limits(1)


@contextmanager
def threads_kept() -> Iterator[None]:
    """Put the thread counts of torch and the numerical libraries back after this block, as they were before it."""
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    with ExitStack() as afterwards:
        if torch is not None:
            afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        with threadpool_limits(None):  # It sets no limit, but restores the present ones afterwards.
            yield
