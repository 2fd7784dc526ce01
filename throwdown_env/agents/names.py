"""`read_agent_name` says what the text of an AGENT means. It imports nothing slow, and runs no code."""

import os
import re
import sys
from collections.abc import Collection
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from throwdown_env.agents.saved_models import SB3_PICKLE
from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of, specs
from throwdown_env.core.settings import named_settings, split_settings, whole_number
from throwdown_env.core.spec import AgentSpec, GameSpec
from throwdown_env.errors import InputError, known_name
from throwdown_env.support.files import user_path
from throwdown_env.support.shell import shell_words

HUMAN = "human"  # in `throwdown play`
BEST_RESPONSE = "best_response"
PICKLE = "pickle"
FILE_SUFFIX = ".safetensors"
_OTHER_FORMS = f"; or give a {FILE_SUFFIX} file, {PICKLE}:FILE, file.py:name, module:name or {BEST_RESPONSE}:AGENT"
_OPTIMAL = AgentSpec("perfect play, where the game can be solved")
_PPO = AgentSpec("the shipped trained agent of a preset")
_OWN_NETWORK = re.compile(r"(?P<source>.+?):\s*(?P<name>[^\W\d]\w*)\s*@\s*(?P<weights>.+)")


class BuiltinName(NamedTuple):
    """The text names one of the package's own agents, as in `forgetful:span=6`."""

    name: str
    settings: dict[str, int]  # all of them, with the defaults
    label: str  # what results call it


class CodeName(NamedTuple):
    """The text is `file.py:name` or `module:name`."""

    source: str
    name: str


class OwnNetworkName(NamedTuple):
    """The text is `file.py:name@agent.safetensors`: the class of a user's network, and its weights."""

    code: CodeName
    weights: Path


class SavedModelName(NamedTuple):
    """The text is `prefix:PATH`, where the prefix stands for the library that saved the model."""

    prefix: str
    path: Path


class PickleName(NamedTuple):
    """The text is `pickle:PATH`."""

    path: Path


class BestResponseName(NamedTuple):
    """The text is `best_response:AGENT`."""

    target: str  # the AGENT that it responds to


# A plain path is that of an agent file.
AgentName: TypeAlias = BuiltinName | CodeName | OwnNetworkName | SavedModelName | PickleName | BestResponseName | Path


def is_human(text: str) -> bool:
    return text.strip().lower() == HUMAN


def builtin_agents(spec: GameSpec[Any]) -> dict[str, AgentSpec]:
    """Return all agents that this game has a name for."""
    agents = dict(spec.agents)
    if spec.has("solver"):
        agents["optimal"] = _OPTIMAL
    if spec.weights:
        agents["ppo"] = _PPO
    return agents


def no_shipped_agent_error(game: Game, presets: Collection[str] = ()) -> InputError:
    """Make the error for `ppo` where there is none. `presets` are those of this game that have one."""
    others = f", only for {', '.join(presets)}" if presets else ""
    command = shell_words("throwdown", "train", game.name)
    return InputError(f"no ppo agent is shipped for {game.name}{others}. To train one, run: {command}")


def require_two_seats(game: Game) -> None:
    """Refuse a game in which an agent has no best response."""
    if game.n_seats == 1:
        raise InputError(
            f"{game.name} has no opponent to respond to. `throwdown analyze` measures what an agent loses alone"
        )
    if game.n_seats > 2:
        raise InputError(f"a best response needs a game with 2 seats, and {game.name} has {game.n_seats}")


def names_code(text: str, game: Game) -> bool:
    """Tell whether making this AGENT runs a user's code."""
    meant = read_agent_name(text, game)
    if isinstance(meant, BestResponseName):
        return names_code(meant.target, game)
    return isinstance(meant, CodeName | OwnNetworkName | SavedModelName | PickleName)


def read_agent_name(text: str, game: Game) -> AgentName:
    """Say what the text of an AGENT means in this game: by its prefix, else by its suffix, else by its last colon.

    Raises:
        InputError: It means nothing, or names a file that is not there.
    """
    text = text.strip()
    lowered = text.lower()
    prefix, _, rest = text.partition(":")
    prefix = prefix.strip().lower()
    rest = rest.strip()
    # A user's module or file may happen to be called `best_response`.
    if prefix == BEST_RESPONSE and not _is_in_users_module(rest, game) and not os.path.isfile(text):
        return _read_best_response(rest, game)
    if prefix == SB3_PICKLE:
        return SavedModelName(prefix, _existing_file(rest, "saved model"))
    if prefix == PICKLE:
        return PickleName(_existing_file(rest, "pickled policy"))

    if lowered.endswith(".pkl"):
        raise InputError(f"loading a pickle can run any code. If you trust it, name it as {PICKLE}:{text}")
    if lowered.endswith(".zip"):
        raise InputError(
            f"a saved Stable-Baselines3 model holds pickles, and loading those can run any code. If you trust it, name "
            f"it as {SB3_PICKLE}:{text}"
        )
    if lowered.endswith(FILE_SUFFIX):
        return _read_agent_file_name(text)

    head, colon, tail = text.rpartition(":")
    head = head.strip()
    tail = tail.strip()
    if colon and tail.isidentifier():  # A built-in agent's settings, such as `span=6`, are no identifier.
        return CodeName(head, tail)
    if text.endswith(".py"):
        raise InputError(f"say which picker or policy in {text} is meant, as in {text}:name")
    if not colon:
        return _read_builtin(text, "", game)
    if head.endswith(".py") and "@" in tail:
        raise InputError(f"{head}:{tail} must end in an agent file, as in {head}:MyNetwork@RUN/agent{FILE_SUFFIX}")
    if head.endswith(".py"):
        raise InputError(f"{head}:{tail} must end in the name of a picker or policy, as in {head}:name")
    return _read_builtin(head, tail, game)


def _is_in_users_module(name: str, game: Game) -> bool:
    """Tell whether `best_response:name` is `module:name`, because the user has a module called `best_response`."""
    if not name.isidentifier() or name.lower() in builtin_agents(spec_of(game)):
        return False
    return PathFinder.find_spec(BEST_RESPONSE, [str(Path.cwd()), *sys.path]) is not None


def _read_best_response(target: str, game: Game) -> BestResponseName:
    if not target:
        raise InputError(f"say which agent is to be responded to, as in {BEST_RESPONSE}:random")
    require_two_seats(game)
    read_agent_name(target, game)  # A mistake in it is reported at once.
    return BestResponseName(target)


def _existing_file(text: str, kind: str) -> Path:
    path = user_path(text)
    if not os.path.isfile(path):
        raise InputError(f"there is no {kind} {path}")
    return path


def _read_agent_file_name(text: str) -> Path | OwnNetworkName:
    """Read a path, or `file.py:name@PATH` unless a file has that very name."""
    parts = _OWN_NETWORK.fullmatch(text)
    if parts is None or os.path.isfile(user_path(text)):
        return _existing_file(text, "agent file")
    code = CodeName(parts["source"].strip(), parts["name"])
    return OwnNetworkName(code, _existing_file(parts["weights"], "agent file"))


def _read_builtin(given_name: str, given_settings: str, game: Game) -> BuiltinName:
    spec = spec_of(game)
    agents = builtin_agents(spec)
    lowered = given_name.lower()
    if lowered == "ppo" and not spec.weights:
        raise no_shipped_agent_error(game)
    if lowered not in agents and any(lowered in builtin_agents(other) for other in specs()):
        raise InputError(f"{given_name} does not play {spec.name}. Choose from: {', '.join(agents)}")
    name = known_name(given_name, agents, f"{spec.name} agent", _OTHER_FORMS)

    allowed = agents[name].settings
    given = named_settings(split_settings(given_settings), allowed, name)
    settings = {}
    for key, limits in allowed.items():
        settings[key] = whole_number(key, given.get(key, limits.default), 0, limits.highest)

    label = name
    if given:
        label += ":" + ",".join(f"{key}={settings[key]}" for key in given)
    return BuiltinName(name, settings, label)
