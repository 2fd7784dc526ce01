"""This module reads the two arguments of `train` that may name a user's code: the opponents and the network."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents, listed_agents
from throwdown_env.agents.names import BEST_RESPONSE, BestResponseName, BuiltinName, CodeName, read_agent_name
from throwdown_env.core.game import Game
from throwdown_env.core.recipe import OWN, OWN_RECURRENT
from throwdown_env.errors import InputError, require_extra
from throwdown_env.support.user_code import name_of

if TYPE_CHECKING:
    from throwdown_env.agents.own_network import NetworkCode


class Opponents(NamedTuple):
    """These are a run's opponents, by names that are checked and properly spelled."""

    names: tuple[str, ...]
    objects: dict[str, AgentLike]  # those that were not given as text, by their names


class NetworkChoice(NamedTuple):
    """A choice of network is the name of a kind, and with a user's own kind also its code."""

    name: str | None = None  # as a recipe has it. Without one, the game chooses.
    code: "NetworkCode | None" = None  # if it is the user's own


def with_home_expanded(text: str) -> str:
    """Expand a leading `~`, so that `~/file.py:name` is the same whether or not a shell has done so."""
    return os.path.expanduser(text.strip())


def _spelled_out(text: str, game: Game) -> str:
    """Return the one spelling of this AGENT that a run records."""
    meant = read_agent_name(text, game)
    if isinstance(meant, BestResponseName):
        return f"{BEST_RESPONSE}:{_spelled_out(meant.target, game)}"
    if isinstance(meant, BuiltinName):
        return meant.label
    if isinstance(meant, Path):
        return str(meant)
    return with_home_expanded(text)


def _name_for_object(agent: AgentLike, number: int) -> str:
    """Name an opponent that is an object. The name has the form `source:identifier`, so it counts as code."""
    identifier = re.sub(r"\W", "_", name_of(agent), flags=re.ASCII)
    if identifier[:1].isdigit():
        identifier = f"_{identifier}"
    return f"<object {number}>:{identifier}"


def read_opponents(given: OneOrMoreAgents | None, game: Game) -> Opponents:
    """Read the argument `opponent`, which is an AGENT, a list of those, or `None`."""
    if given is None:
        return Opponents((), {})
    names = []
    objects: dict[str, AgentLike] = {}
    for agent in listed_agents(given):
        if isinstance(agent, str | os.PathLike):
            name = _spelled_out(os.fspath(agent), game)
        else:
            name = _name_for_object(agent, len(objects) + 1)
            objects[name] = agent
        names.append(name)
    return Opponents(tuple(names), objects)


def _own_network(given: CodeName | type) -> NetworkChoice:
    require_extra("train", "A network of your own", "torch")
    from throwdown_env.agents.own_network import network_code

    code = network_code(given)
    return NetworkChoice(code.network_name, code)


def read_network(given: str | type | None) -> NetworkChoice:
    """Read the argument `network`, which is a built-in name, a class, `file.py:name`, or `None`."""
    if given is None:
        return NetworkChoice()
    if not isinstance(given, str):
        return _own_network(given)

    source, colon, name = with_home_expanded(given).rpartition(":")
    source = source.strip()
    name = name.strip()
    if not colon:
        if name.lower() in (OWN, OWN_RECURRENT):
            raise InputError("name your own network by its class, as in file.py:MyNetwork")
        if not name.endswith(".py"):
            return NetworkChoice(name)
    if not source or not name.isidentifier():
        raise InputError(f"the network {given} must end in the name of a class, as in file.py:MyNetwork")
    return _own_network(CodeName(source, name))
