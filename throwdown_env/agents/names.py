"""What AGENT text means. Reading it imports nothing slow and runs no code."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, known_name
from throwdown_env.files import user_path
from throwdown_env.games.base import Game
from throwdown_env.games.memory.state import MAX_AGE
from throwdown_env.games.values import named_settings, split_settings, whole_number

HUMAN = "human"  # in `throwdown play`
FILE_SUFFIX = ".safetensors"
_OTHER_FORMS = f"; or give a {FILE_SUFFIX} file, file.py:name or module:name"


class WholeSetting(NamedTuple):
    default: int
    highest: int


@dataclass(frozen=True)
class Builtin:
    games: tuple[str, ...]
    plays: str
    handcrafted: bool = True
    settings: dict[str, WholeSetting] = field(default_factory=dict)


BUILTINS = {
    "first": Builtin(("pairing",), "reveals its first piece; pairs with the first offered"),
    "random": Builtin(("pairing", "memory"), "any legal move, uniformly"),
    "max": Builtin(("pairing",), "reveals its highest piece; pairs with the lower"),
    "just_max": Builtin(("pairing",), "reveals its lowest winning piece; loses a pairing if it can"),
    "thrifty": Builtin(("pairing",), "reveals as just_max; pairs for its best result"),
    "greedy": Builtin(("memory",), "perfect recall; takes known pairs, else turns unseen cards"),
    "forgetful": Builtin(
        ("memory",),
        "as greedy, but remembers only the last span flips",
        settings={"span": WholeSetting(6, MAX_AGE)},
    ),
    "optimal": Builtin(("pairing", "memory"), "perfect play, where the game can be solved", handcrafted=False),
    "ppo": Builtin(("pairing", "memory"), "the shipped trained agent of a preset", handcrafted=False),
}


class BuiltinName(NamedTuple):
    name: str
    settings: dict[str, Any]
    label: str


class CodeName(NamedTuple):
    source: str
    name: str


def is_human(text: str) -> bool:
    return text.strip().lower() == HUMAN


def handcrafted_names(game: Game) -> list[str]:
    return [name for name, agent in BUILTINS.items() if agent.handcrafted and game.kind in agent.games]


def read_agent_name(text: str, game: Game) -> BuiltinName | CodeName | Path:
    text = text.strip()
    if text.lower().endswith(FILE_SUFFIX):
        path = user_path(text)
        if not path.is_file():
            raise InputError(f"there is no agent file {path}")
        return path
    head, colon, tail = (part.strip() for part in text.rpartition(":"))
    if colon and tail.isidentifier():
        return CodeName(head, tail)
    if text.endswith(".py"):
        raise InputError(f"say which picker or policy in {text} is meant, as in {text}:name")
    return _read_builtin(head, tail, game) if colon else _read_builtin(text, "", game)


def _read_builtin(head: str, tail: str, game: Game) -> BuiltinName:
    if head.endswith(".py"):
        raise InputError(f"{head}:{tail} must end in the name of a picker or policy, as in {head}:name")
    playing = [name for name, agent in BUILTINS.items() if game.kind in agent.games]
    if head.lower() in BUILTINS and head.lower() not in playing:
        raise InputError(f"{head} does not play {game.kind}. Choose from: {', '.join(playing)}")
    name = known_name(head, playing, f"{game.kind} agent", _OTHER_FORMS)
    allowed = BUILTINS[name].settings
    given = named_settings(split_settings(tail), allowed, name)
    settings = {
        key: whole_number(key, given.get(key, limits.default), 0, limits.highest) for key, limits in allowed.items()
    }
    tail = ",".join(f"{key}={settings[key]}" for key in given)
    return BuiltinName(name, settings, f"{name}:{tail}" if tail else name)
