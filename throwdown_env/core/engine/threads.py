"""This module shares a kernel's loop over a batch out among threads."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

MAX_THREADS = 256
_SLICES_A_THREAD = 6
_LEAST_GAMES_A_SLICE = 256


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's threads. Each process needs its own, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "throwdown")


def in_threads(n_threads: int, n_games: int, kernel: Callable[..., int | None], *arguments: object) -> int:
    """Call `kernel(*arguments, start, stop)` on slices that cover `range(n_games)`.

    Returns:
        The sum of the counts that the calls return. A kernel that returns nothing counts 0.
    """
    n_slices = 1
    if n_threads > 1:
        n_slices = min(n_threads * _SLICES_A_THREAD, n_games // _LEAST_GAMES_A_SLICE)
    if n_slices < 2:
        return kernel(*arguments, 0, n_games) or 0

    # Each thread takes the next slice that is left, so nobody waits for one that wakes late or shares its core.
    bounds = [n_games * index // n_slices for index in range(n_slices + 1)]
    slices = deque(pairwise(bounds))
    counts = []

    def work(take_slice: Callable[[], tuple[int, int]]) -> None:
        while True:
            try:
                start, stop = take_slice()
            except IndexError:  # None is left.
                return
            counts.append(kernel(*arguments, start, stop) or 0)

    pool = _pool(os.getpid())
    n_other_threads = min(n_threads, n_slices) - 1
    jobs = [pool.submit(work, slices.pop) for _ in range(n_other_threads)]
    try:
        work(slices.popleft)
    finally:  # Even after Ctrl-C, no kernel may outlive its caller's lock.
        for job in jobs:
            if not job.cancel():
                job.result()
    return sum(counts)
