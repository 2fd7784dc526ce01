"""Running the scripts in train/ as a user would."""

import re
import subprocess
import sys
from pathlib import Path

TRAIN = Path(__file__).parents[2] / "train"


def results_of(script, *arguments):
    """The interval that the script prints against each opponent."""
    done = subprocess.run([sys.executable, TRAIN / script, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    print(done.stdout)
    lines = re.findall(r"^against (\S+) +(\S+) ± (\S+)$", done.stdout, re.MULTILINE)
    return {name: (float(mean) - float(reach), float(mean) + float(reach)) for name, mean, reach in lines}


def assert_beats_random(script, *arguments):
    results = results_of(script, *arguments)
    assert set(results) == {"first", "random", "max", "just_max", "thrifty"}
    assert results["random"][0] > 0
