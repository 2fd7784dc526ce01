"""Pinning to one core, and recording where a figure was measured."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from throwdown_env.support.files import write_atomically

RESULTS = Path(__file__).parent / "results"
FORMAT_VERSION = 1
_CAN_PIN = hasattr(os, "sched_setaffinity")
ALL_CORES = sorted(os.sched_getaffinity(0)) if _CAN_PIN else []


def use_cores(count: int) -> None:
    """Threads and child processes that start later inherit this. Only Linux can do it."""
    if _CAN_PIN:
        os.sched_setaffinity(0, ALL_CORES[:count])


def describe(*libraries: str) -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return {
        "processor": model[1] if model else platform.processor(),
        "pinned": _CAN_PIN,
        "python": platform.python_version(),
        **{library: version(library) for library in ("numpy", "numba", *libraries)},
    }


def save(path: Path, results: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps({"format_version": FORMAT_VERSION, **results}, indent=1) + "\n")
