"""What work shares with its process: the global random generators and thread counts, with torch's if it is loaded."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def use_one_thread() -> None:
    """These networks gain nothing from more, and a seed then gives the same agent on any count of cores."""
    from threadpoolctl import threadpool_limits

    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    threadpool_limits(1)


@contextmanager
def threads_kept() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    n_threads = torch and torch.get_num_threads()
    try:
        with threadpool_limits(None):
            yield
    finally:
        if torch:
            torch.set_num_threads(n_threads)


@contextmanager
def generators_kept() -> Iterator[None]:
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        if torch:
            torch.set_rng_state(states[2])
