"""Using an object in a fresh interpreter."""

import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

_PROGRAM = (
    "import pickle, sys; code, it = pickle.load(sys.stdin.buffer); pickle.dump(eval(code), open(sys.argv[1], 'wb'))"
)


def in_another_process(expression, it, folder):
    """The value of an expression about `it`, which is sent with plain pickle."""
    ForkingPickler.dumps(it)  # multiprocessing's pickler refuses more.
    result = folder / "result.pickle"
    subprocess.run([sys.executable, "-c", _PROGRAM, result], input=pickle.dumps((expression, it)), check=True)
    return pickle.loads(result.read_bytes())
