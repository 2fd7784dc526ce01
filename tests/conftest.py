"""Settings for the whole suite."""

import gc
import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

# The tests run in a process for each core, where the threads of torch and BLAS would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Many tests start a process, which would otherwise compile the whole package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Compiling makes millions of objects, and at the usual threshold the collector walks them again and again.
gc.set_threshold(100_000)

# A shell that starts the tests in the background makes them, and all that they start, ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Shared modules hold assertions too, and should explain a failure as well as a test does.
pytest.register_assert_rewrite(
    "tests.cli.running", "tests.envs.learner_checks", "tests.manual", "tests.play.pseudo_terminal", "tests.playing"
)

# The first example may have to compile a kernel, so nothing is timed.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# The core is also tested alone, as on a Python for which torch has no build. These modules cannot be imported there.
HAS_TORCH = find_spec("torch") is not None
_MODULES_THAT_NEED_TORCH = [
    "adapters/test_evaluation_mode.py",
    "adapters/test_sb3_*.py",
    "adapters/test_torch_networks.py",
    "experiments/test_own_networks.py",
    "experiments/test_recorder.py",
    "experiments/test_seeds.py",
    "experiments/test_sequence_models.py",
    "recurrent/*",
    "training/*",
]
collect_ignore_glob = [] if HAS_TORCH else _MODULES_THAT_NEED_TORCH


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_torch") and not HAS_TORCH:
        pytest.skip("it needs the extra train")


@pytest.fixture(scope="session", autouse=True)
def _general_kernels():
    """Kernels compiled for each large batch's settings would take minutes in all. One test compares the two kinds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("throwdown_env.core.engine.batch_state.SPECIALISED_FROM", 10**18)
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    """The user's cache is neither read nor written, and a slow solution is still found only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THROWDOWN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
