"""One kernel over many games, in several threads. Games share nothing, so the number of threads changes no result."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any

MAX_THREADS = 256
_LEAST_GAMES_A_THREAD = 256  # Fewer take less time than waking a thread does.


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "throwdown")


def in_threads(n_threads: int, n_games: int, kernel: Callable[..., int | None], *arguments: Any) -> Any:
    """Call `kernel(*arguments, start, stop)` on slices that cover `range(n_games)`. Returns the sum of its counts."""
    if n_threads == 1 or (n_slices := min(n_threads, n_games // _LEAST_GAMES_A_THREAD)) < 2:
        return kernel(*arguments, 0, n_games)
    own, *others = pairwise(n_games * index // n_slices for index in range(n_slices + 1))
    futures = []
    try:
        for bounds in others:
            futures.append(_pool(os.getpid()).submit(kernel, *arguments, *bounds))
        return (kernel(*arguments, *own) or 0) + sum(future.result() or 0 for future in futures)
    except BaseException:
        wait(futures)  # Even after Ctrl-C, no kernel may outlive its caller's lock.
        raise
