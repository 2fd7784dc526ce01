"""This module looks after what work shares with its process: global random generators, threads and RAM.

It also has the base class of objects whose arrays must survive a copy to another process.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from throwdown_env.errors import InputError

_GIB = 2**30
_TOO_SMALL_TO_CHECK = 2**26  # bytes
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


class _CgroupNames(NamedTuple):
    """These names say where one version of cgroups keeps its figures on memory."""

    limit_file: str
    usage_file: str
    reclaimable_key: str  # In `memory.stat`, it gives the part of the usage that can be reclaimed.


_CGROUP_NAMES_BY_CONTROLLER = {
    "": _CgroupNames("memory.max", "memory.current", "inactive_file"),  # cgroups v2
    "memory": _CgroupNames("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),  # cgroups v1
}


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

    These networks gain nothing from more, and a seed then gives the same agent on any count of cores.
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
        with threadpool_limits(None):
            yield


def _reclaimable_bytes(cgroup: Path, names: _CgroupNames) -> int:
    try:
        lines = (cgroup / "memory.stat").read_text().splitlines()
    except OSError:
        return 0
    for line in lines:
        key, value = line.split()
        if key == names.reclaimable_key:
            return int(value)
    return 0


def _bytes_left_in(cgroup: Path, names: _CgroupNames) -> int | None:
    """Return how much more memory the cgroup with this folder allows, or `None` if it sets no limit."""
    try:
        limit = int((cgroup / names.limit_file).read_text())
        usage = int((cgroup / names.usage_file).read_text())
        return limit - usage + _reclaimable_bytes(cgroup, names)
    except (OSError, ValueError):  # Without a limit, the file reads "max".
        return None


def _bytes_left_by_cgroups() -> Iterator[int]:
    """Yield what a container or a scheduler still allows, at each level that sets a limit."""
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        names = _CGROUP_NAMES_BY_CONTROLLER.get(controller)
        if names is None:
            continue
        innermost = Path(path.lstrip("/"))
        for level in (innermost, *innermost.parents):
            bytes_left = _bytes_left_in(_CGROUP_ROOT / controller / level, names)
            if bytes_left is not None:
                yield bytes_left


def _free_bytes() -> int:
    """Return how much more memory this process can get, under the tightest of its limits."""
    import psutil

    bytes_left = [psutil.virtual_memory().available, *_bytes_left_by_cgroups()]
    if sys.platform == "linux":
        import resource

        memory = psutil.Process().memory_info()
        usage_by_resource = {resource.RLIMIT_AS: memory.vms, resource.RLIMIT_DATA: memory.data}
        for kind, usage in usage_by_resource.items():
            soft_limit, _ = resource.getrlimit(kind)
            if soft_limit != resource.RLIM_INFINITY:
                bytes_left.append(soft_limit - usage)
    return max(0, min(bytes_left))


def refuse_unless_fits(n_bytes: float, what: str) -> None:
    """Raise an `InputError` that names `what`, if less than `n_bytes` of memory is free."""
    if n_bytes < _TOO_SMALL_TO_CHECK:
        return
    free = _free_bytes()
    if n_bytes > free:
        raise InputError(f"{what} would need {n_bytes / _GIB:,.2f} GiB of memory, but {free / _GIB:,.2f} GiB is free")


class OwnsArrays:
    """An object of this class has writable arrays of its own after it is copied or unpickled.

    joblib and Ray deliver arrays read-only or shared, and kernels write to theirs without a check.
    """

    transient: ClassVar[tuple[str, ...]] = ()  # These attributes are not copied.

    def bind(self) -> None:
        """Make the `transient` attributes anew. By default there are none."""

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in self.transient}

    def __setstate__(self, state: dict[str, object]) -> None:
        attributes = vars(self)
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                attributes[name] = np.require(
                    value, requirements=["C_CONTIGUOUS", "WRITEABLE", "OWNDATA", "ENSUREARRAY"]
                )
            else:
                attributes[name] = value
        self.bind()
