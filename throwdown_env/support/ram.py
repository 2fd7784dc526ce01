"""This module refuses work that would not fit into the RAM that this process can still get."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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
    """Raise an `InputError` that names `what`, if less than `n_bytes` of memory is free. Under 64 MiB, all passes."""
    if n_bytes < _TOO_SMALL_TO_CHECK:
        return
    free = _free_bytes()
    if n_bytes > free:
        raise InputError(f"{what} would need {n_bytes / _GIB:,.2f} GiB of memory, but {free / _GIB:,.2f} GiB is free")
