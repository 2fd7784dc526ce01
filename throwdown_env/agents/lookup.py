"""From anything that may stand for an AGENT to a policy."""

import inspect
import os
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.agents import user_code
from throwdown_env.agents.agent_file import load_agent_file
from throwdown_env.agents.batched_pickers import BatchedPicker
from throwdown_env.agents.memory_players import Greedy
from throwdown_env.agents.names import BuiltinName, CodeName, read_agent_name
from throwdown_env.agents.optimal import optimal_policy
from throwdown_env.agents.own_picker import PickerPolicy
from throwdown_env.agents.pickers import PICKERS
from throwdown_env.agents.policy import UniformPolicy
from throwdown_env.agents.shipped import shipped_file
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing


class NamedPolicy(NamedTuple):
    name: str
    policy: Any


def has_memory(policy: Any) -> bool:
    return hasattr(policy, "initial_state") and hasattr(policy, "step")


def is_picker(agent: Any) -> bool:
    is_policy = hasattr(agent, "probabilities") or has_memory(agent)
    return callable(agent) and not is_policy and not isinstance(agent, type)


def name_of(code: Any) -> str:
    name = getattr(code, "name", None) or getattr(code, "__name__", None)
    return name if isinstance(name, str) else type(code).__name__


def find_policy(agent: Any, game: Game) -> NamedPolicy:
    if not isinstance(agent, str | os.PathLike):
        return NamedPolicy(name_of(agent), _from_code(agent, name_of(agent), game))
    text = os.fspath(agent).strip()
    meant = read_agent_name(text, game)
    if isinstance(meant, Path):
        return NamedPolicy(text, load_agent_file(meant, game))
    if isinstance(meant, CodeName):
        return NamedPolicy(text, _from_code(user_code.load(*meant), text, game))
    return NamedPolicy(meant.label, _builtin(meant, game))


def _builtin(meant: BuiltinName, game: Game) -> Any:
    if meant.name == "random":
        return UniformPolicy()
    if meant.name == "ppo":
        return load_agent_file(shipped_file(game), game)
    if meant.name == "optimal":
        return optimal_policy(game)
    if isinstance(game, Memory):
        return Greedy(game, **meant.settings)
    assert isinstance(game, Pairing)
    return BatchedPicker(game, meant.name)


def _takes_an_argument(own_class: type) -> bool:
    try:
        return bool(inspect.signature(own_class).parameters)
    except ValueError:  # A compiled class may not tell.
        return True


def _from_code(code: Any, name: str, game: Game) -> Any:
    if isinstance(code, type):
        with user_code.blamed_on(f"calling {name} with the game {game.name!r}"):
            code = code(game.name) if _takes_an_argument(code) else code()
    if hasattr(code, "probabilities") or has_memory(code):
        return code
    if hasattr(code, "predict") and hasattr(code, "learn"):
        raise InputTypeError(f"{name} is not an agent: pass it through throwdown_env.adapters.sb3.as_policy first")
    if not is_picker(code):
        raise InputTypeError(
            f"the {type(code).__name__} given as {name} is not an agent. An agent is a name, a picker function, "
            "or a policy with probabilities(observations, masks), or with initial_state and step"
        )
    if not isinstance(game, Pairing):
        raise InputError(
            f"{name} is a plain function, so a picker, and pickers play only the pairing game; "
            "a Memory policy has probabilities(observations, masks)"
        )
    for builtin, picker in PICKERS.items():
        if code is picker:
            return _builtin(BuiltinName(builtin, {}, builtin), game)
    return PickerPolicy(game, code, name)
