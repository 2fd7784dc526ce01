"""Importing and playing load nothing heavy. Only a fresh interpreter can show that."""

import subprocess
import sys

SCRIPT = """
import sys
import gymnasium
import throwdown_env as td

def loaded():
    return sorted({"torch", "stable_baselines3", "matplotlib", "pygame"} & set(sys.modules))

td.solve("memory")
assert "numba" not in sys.modules
print(loaded())
env = gymnasium.make("throwdown/Pairing-v0", opponent="max", seat=0)
env.reset(seed=0)
env.step(0)
td.make("memory")
print(loaded())
"""


def test_neither_importing_nor_playing_loads_torch_or_plotting():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert result.stdout.splitlines() == ["[]", "[]"], result.stderr
