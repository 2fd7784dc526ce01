"""What work shares with its process: RAM, global random generators and threads. And objects that are copied."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from throwdown_env.errors import InputError

_TOO_SMALL_TO_CHECK = 2**26
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroups v2 and v1: the limit, the usage, and the part of that which can be reclaimed.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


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
    on_gpus = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else None
    try:
        yield
    finally:
        if torch and on_gpus:
            torch.cuda.set_rng_state_all(on_gpus)
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        if torch:
            torch.set_rng_state(states[2])


def _left_by_cgroups() -> Iterator[int]:
    """What a container or a scheduler still allows, at each level that sets a limit."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents) if controller in _CGROUP_FILES else ():
            folder, (limit, usage, reclaimable) = _CGROUP_ROOT / controller / level, _CGROUP_FILES[controller]
            with suppress(OSError, ValueError):  # No limit reads "max".
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                with suppress(OSError, KeyError):
                    left += int(dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))[reclaimable])
                yield left


def _free_bytes() -> int:
    import psutil

    limits = [psutil.virtual_memory().available, *_left_by_cgroups()]
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, size in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                limits.append(limit - size)
    return max(0, min(limits))


def refuse_unless_fits(n_bytes: float, what: str) -> None:
    if n_bytes >= _TOO_SMALL_TO_CHECK and n_bytes > (free := _free_bytes()):
        raise InputError(f"{what} would need {n_bytes / 2**30:,.2f} GiB of memory, but {free / 2**30:,.2f} GiB is free")


class OwnsArrays:
    """joblib and Ray deliver arrays read-only or shared, and kernels write to theirs without a check."""

    transient: ClassVar[tuple[str, ...]] = ()  # Attributes that are not copied; `bind` makes them anew.

    def bind(self) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self.transient}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.require(value, requirements=["C", "W", "O", "E"]) if is_array else value
        self.bind()
