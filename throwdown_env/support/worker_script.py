"""A worker runs this script. `multiprocessing` runs it again, under another name, in each process that it spawns.

It is started by its path, so at first it can import nothing of this package. That is why it spells out the names
that `workers.py` gives to the folder's variable and files.
"""

import os
import pickle
import sys


def _unpickle(name: str) -> object:
    """Load the file of this name from the worker's folder."""
    folder = os.environ["THROWDOWN_WORKER_FOLDER"]
    with open(os.path.join(folder, name), "rb") as file:
        return pickle.load(file)


if __name__ == "__main__":
    sys.path[:] = _unpickle("import-path")  # type: ignore[call-overload]

    from throwdown_env.support.serving import serve

    serve()
elif __name__ == "__mp_main__":
    # A spawned process needs the names that `Job.prepare` gives to `__main__`, too.
    _prepare = _unpickle("preparation")
    globals().update(_prepare())  # type: ignore[operator]
