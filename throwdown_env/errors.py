"""Errors that a user's input causes, and the name lookup that explains them."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from gymnasium.error import ResetNeeded

NO_GAME = "there is no game yet: call reset() first"
GAME_OVER = "the game is over: call reset() to start another"


class ThrowdownError(Exception):
    """A mistake of the caller's. The command line prints it without a traceback."""


class InputError(ThrowdownError, ValueError):
    """A value that cannot be used."""


class InputTypeError(InputError, TypeError):
    """A value of the wrong type."""


class OrderError(ThrowdownError, ResetNeeded, RuntimeError):
    """A call before `reset`, or after the end of the game."""


class MissingExtraError(ThrowdownError, ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, with the command that installs `extra`, unless all `modules` can be imported."""
    for module in modules:
        try:
            found = find_spec(module) is not None
        except (ImportError, ValueError):
            found = False
        if not found:
            raise MissingExtraError(
                f"{purpose} needs {module}, which comes with throwdown-env[{extra}]. "
                f'In a clone of the project, run: pip install ".[{extra}]"'
            )


def _plain(name: str) -> str:
    return "".join(name.lower().replace("-", "_").split())


def known_name(given: object, names: Iterable[str], what: str, advice: str = "") -> str:
    """The one of `names` that is meant, forgiving case, spaces, and `-` for `_`."""
    by_plain = {_plain(name): name for name in names}
    plain = _plain(str(given))
    if plain in by_plain:
        return by_plain[plain]
    message = f"unknown {what} {given!r}"
    if not by_plain:
        raise InputError(f"{message}: there are none")
    nearest = get_close_matches(plain, by_plain, n=1, cutoff=0.5)
    message += f"; did you mean {by_plain[nearest[0]]!r}?" if nearest else "."
    raise InputError(f"{message} Choose from: {', '.join(by_plain.values())}{advice}")
