"""What AGENT text means. Reading it imports nothing slow and runs no code."""

import os
import re
import shlex
import sys
from collections.abc import Collection
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of, specs
from throwdown_env.core.settings import named_settings, split_settings, whole_number
from throwdown_env.core.spec import AgentSpec, GameSpec
from throwdown_env.errors import InputError, known_name
from throwdown_env.support.files import user_path

HUMAN = "human"  # in `throwdown play`
BEST_RESPONSE = "best_response"
SB3_PICKLE = "sb3_pickle"
PICKLE = "pickle"
FILE_SUFFIX = ".safetensors"
_OTHER_FORMS = f"; or give a {FILE_SUFFIX} file, {PICKLE}:FILE, file.py:name, module:name or {BEST_RESPONSE}:AGENT"
_OPTIMAL = {"optimal": AgentSpec("perfect play, where the game can be solved")}
_PPO = {"ppo": AgentSpec("the shipped trained agent of a preset")}


class BuiltinName(NamedTuple):
    name: str
    settings: dict[str, Any]
    label: str


class CodeName(NamedTuple):
    source: str
    name: str


class OwnNetworkName(NamedTuple):
    code: CodeName
    weights: Path


class SavedModelName(NamedTuple):
    path: Path


class PickleName(NamedTuple):
    path: Path


class BestResponseName(NamedTuple):
    target: str  # the AGENT that it responds to


def is_human(text: str) -> bool:
    return text.strip().lower() == HUMAN


def builtin_agents(spec: GameSpec[Any]) -> dict[str, AgentSpec]:
    return {**spec.agents, **(_OPTIMAL if spec.has("solver") else {}), **(_PPO if spec.weights else {})}


def no_shipped_agent_error(game: Game, presets: Collection[str] = ()) -> InputError:
    """`presets` are those of this game that have one."""
    others = f", only for {', '.join(presets)}" if presets else ""
    return InputError(
        f"no ppo agent is shipped for {game.name}{others}. To train one, run: throwdown train {shlex.quote(game.name)}"
    )


def _is_own_module(tail: str, game: Game) -> bool:
    """Whether `best_response:tail` is code of the user's, as `module:name`."""
    if not tail.isidentifier() or tail.lower() in builtin_agents(spec_of(game)):
        return False
    return PathFinder.find_spec(BEST_RESPONSE, [str(Path.cwd()), *sys.path]) is not None


def _read_best_response(target: str, game: Game) -> BestResponseName:
    if not target:
        raise InputError(f"say which agent is to be responded to, as in {BEST_RESPONSE}:random")
    require_two_seats(game)
    read_agent_name(target, game)
    return BestResponseName(target)


def require_two_seats(game: Game) -> None:
    if game.n_seats == 1:
        raise InputError(
            f"{game.name} has no opponent to respond to. `throwdown analyze` measures what an agent loses alone"
        )
    if game.n_seats > 2:
        raise InputError(f"a best response needs a game with 2 seats, and {game.name} has {game.n_seats}")


def names_code(text: str, game: Game) -> bool:
    """Whether making this AGENT runs a user's code."""
    meant = read_agent_name(text, game)
    if isinstance(meant, BestResponseName):
        return names_code(meant.target, game)
    return isinstance(meant, CodeName | OwnNetworkName | SavedModelName | PickleName)


def read_agent_name(
    text: str, game: Game
) -> BuiltinName | CodeName | OwnNetworkName | SavedModelName | PickleName | BestResponseName | Path:
    text = text.strip()
    prefix, _, target = (part.strip() for part in text.partition(":"))
    if prefix.lower() == BEST_RESPONSE and not _is_own_module(target, game) and not os.path.isfile(text):
        return _read_best_response(target, game)
    if prefix.lower() == SB3_PICKLE:
        if not os.path.isfile(path := user_path(target)):
            raise InputError(f"there is no saved model {path}")
        return SavedModelName(path)
    if prefix.lower() == PICKLE:
        if not os.path.isfile(user_path(target)):
            raise InputError(f"there is no pickled policy {user_path(target)}")
        return PickleName(user_path(target))
    if text.lower().endswith(".pkl"):
        raise InputError(f"loading a pickle can run any code. If you trust it, name it as {PICKLE}:{text}")
    if text.lower().endswith(".zip"):
        raise InputError(
            f"a saved Stable-Baselines3 model holds pickles, and loading those can run any code. If you trust it, name "
            f"it as {SB3_PICKLE}:{text}"
        )
    if text.lower().endswith(FILE_SUFFIX):
        path = user_path(text)
        own = None if os.path.isfile(path) else re.fullmatch(r"(.+?):\s*([^\W\d]\w*)\s*@\s*(.+)", text)
        if not os.path.isfile(path := user_path(own[3]) if own else path):
            raise InputError(f"there is no agent file {path}")
        return OwnNetworkName(CodeName(own[1].strip(), own[2]), path) if own else path
    head, colon, tail = (part.strip() for part in text.rpartition(":"))
    if colon and tail.isidentifier():
        return CodeName(head, tail)
    if text.endswith(".py"):
        raise InputError(f"say which picker or policy in {text} is meant, as in {text}:name")
    return _read_builtin(head, tail, game) if colon else _read_builtin(text, "", game)


def _read_builtin(head: str, tail: str, game: Game) -> BuiltinName:
    if head.endswith(".py") and "@" in tail:
        raise InputError(f"{head}:{tail} must end in an agent file, as in {head}:MyNetwork@RUN/agent{FILE_SUFFIX}")
    if head.endswith(".py"):
        raise InputError(f"{head}:{tail} must end in the name of a picker or policy, as in {head}:name")
    playing = builtin_agents(spec_of(game))
    if head.lower() in _PPO and not spec_of(game).weights:
        raise no_shipped_agent_error(game)
    if head.lower() not in playing and any(head.lower() in builtin_agents(spec) for spec in specs()):
        raise InputError(f"{head} does not play {spec_of(game).name}. Choose from: {', '.join(playing)}")
    name = known_name(head, playing, f"{spec_of(game).name} agent", _OTHER_FORMS)
    allowed = playing[name].settings
    given = named_settings(split_settings(tail), allowed, name)
    settings = {
        key: whole_number(key, given.get(key, limits.default), 0, limits.highest) for key, limits in allowed.items()
    }
    tail = ",".join(f"{key}={settings[key]}" for key in given)
    return BuiltinName(name, settings, f"{name}:{tail}" if tail else name)
