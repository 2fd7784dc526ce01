"""A recorded run keeps its last policy in `policy.pkl`, which is the AGENT `pickle:PATH`.

The file holds two pickles: the policy, and then its GAME. So a plain `pickle.load` gives the policy.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cloudpickle

from throwdown_env.support.process import generators_kept
from throwdown_env.support.sources import own_modules
from throwdown_env.support.user_code import blamed_on

POLICY_FILE = "policy.pkl"


@contextmanager
def _own_code_by_value() -> Iterator[None]:
    """Put the user's own classes into the pickle, which then loads in any folder, and after any edit of theirs."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in own_modules() if module.__name__ not in registered]
    added = []
    try:
        for module in modules:
            try:
                cloudpickle.register_pickle_by_value(module)
            except ValueError:  # It stands in `sys.modules` under another name than its own.
                continue
            added.append(module)
        yield
    finally:
        for module in set(added):
            cloudpickle.unregister_pickle_by_value(module)


def pickled_policy(policy: object, game: str) -> bytes:
    """Return the file's content. Whatever pickling the policy raises is passed on."""
    with _own_code_by_value():
        return cloudpickle.dumps(policy) + pickle.dumps(game)


def load_pickled_policy(path: Path) -> tuple[object, str | None]:
    """Return the policy, and the GAME that it was made for if the file says so. This can run any code."""
    with blamed_on(f"loading {path}"), generators_kept(), path.open("rb") as file:
        policy = pickle.load(file)
        game = pickle.load(file) if file.peek(1) else None
    return policy, game
