"""One kernel over many games, in several threads. Games share nothing, so the number of threads changes no result."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

MAX_THREADS = 256
_SLICES_A_THREAD = 6
_LEAST_GAMES_A_SLICE = 256


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "throwdown")


def in_threads(n_threads: int, n_games: int, kernel: Callable[..., int | None], *arguments: Any) -> Any:
    """Call `kernel(*arguments, start, stop)` on slices that cover `range(n_games)`. Returns the sum of its counts."""
    if n_threads == 1 or (n_slices := min(n_threads * _SLICES_A_THREAD, n_games // _LEAST_GAMES_A_SLICE)) < 2:
        return kernel(*arguments, 0, n_games)
    # Each thread takes the next slice that is left, so nobody waits for one that wakes late or shares its core.
    slices, counts = deque(pairwise(n_games * index // n_slices for index in range(n_slices + 1))), []

    def work(take: Callable[[], tuple[int, int]]) -> None:
        while True:
            try:
                bounds = take()
            except IndexError:
                return
            counts.append(kernel(*arguments, *bounds) or 0)

    others = [_pool(os.getpid()).submit(work, slices.pop) for _ in range(min(n_threads, n_slices) - 1)]
    try:
        work(slices.popleft)
    finally:  # Even after Ctrl-C, no kernel may outlive its caller's lock.
        for other in others:
            if not other.cancel():
                other.result()
    return sum(counts)
