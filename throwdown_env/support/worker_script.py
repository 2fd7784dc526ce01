"""The script that a worker runs. `multiprocessing` runs it again, under another name, in each process that it spawns.

It is started by its path, so at first it can import nothing of this package.
"""

import os
import pickle
import sys


def _read(name: str) -> object:
    with open(os.path.join(os.environ["THROWDOWN_WORKER_FOLDER"], name), "rb") as file:
        return pickle.load(file)


if __name__ == "__main__":
    sys.path[:] = _read("import-path")  # type: ignore[call-overload]

    from throwdown_env.support.serving import serve

    serve()
elif __name__ == "__mp_main__":
    globals().update(_read("preparation")())  # type: ignore[operator]
