"""From anything that may stand for an AGENT to a policy."""

import inspect
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from throwdown_env.agents.agent_file import load_agent_file, shipped_file
from throwdown_env.agents.names import (
    BEST_RESPONSE,
    BestResponseName,
    BuiltinName,
    CodeName,
    OwnNetworkName,
    PickleName,
    SavedModelName,
    read_agent_name,
)
from throwdown_env.agents.policy_file import load_pickled_policy
from throwdown_env.core.game import Game
from throwdown_env.core.player import NamedPolicy, Player, is_stateful, is_text_agent
from throwdown_env.core.policy import BuiltinPolicy, Mixture, OptimalPolicy, UniformPolicy
from throwdown_env.core.registry import GAMES, resolve_game, solver_of, spec_of
from throwdown_env.errors import InputError, InputTypeError, require_extra
from throwdown_env.support import user_code


def is_picker(agent: Any) -> bool:
    is_policy = hasattr(agent, "probabilities") or is_stateful(agent)
    return callable(agent) and not is_policy and not isinstance(agent, type)


def name_of(code: Any) -> str:
    name = getattr(code, "name", None) or getattr(code, "__name__", None)
    return name if isinstance(name, str) else type(code).__name__


def find_policy(agent: Any, game: Game) -> NamedPolicy:
    if isinstance(agent, Player):
        return for_game(agent.named, agent.game, game)
    if not isinstance(agent, str | os.PathLike):
        return _from_code(name_of(agent), agent, None, game)
    text = os.fspath(agent).strip()
    meant = read_agent_name(text, game)
    if isinstance(meant, Path):
        return NamedPolicy(text, load_agent_file(meant, game))
    if isinstance(meant, OwnNetworkName):
        require_extra("torch", "A network of your own", "torch")
        from throwdown_env.agents.own_network import network_code

        code = network_code(meant.code)
        return NamedPolicy(text, load_agent_file(meant.weights, game, code), code.origin)
    if isinstance(meant, SavedModelName):  # By name, since the adapters build on this module.
        return NamedPolicy(text, resolve_name("throwdown_env.adapters.sb3:load_policy")(meant.path))
    if isinstance(meant, PickleName):
        policy, game_name = load_pickled_policy(meant.path)
        made_for = resolve_game(game_name or game)
        return for_game(_from_code(text, policy, None, made_for), made_for, game)
    if isinstance(meant, CodeName):
        return _from_code(text, *user_code.load(*meant), game)
    if isinstance(meant, BestResponseName):
        target = Player(find_policy(meant.target, game), game)
        return NamedPolicy(f"{BEST_RESPONSE}:{target.name}", solver_of(game).best_response_policy(target))
    return NamedPolicy(meant.label, _builtin(meant, game))


def _builtin(meant: BuiltinName, game: Game) -> Any:
    if meant.name == "ppo":
        return load_agent_file(shipped_file(game), game)
    if meant.name == "optimal":
        return solver_of(game).optimal()
    return UniformPolicy() if meant.name == "random" else spec_of(game).agent(game, meant.name, meant.settings)


def _adapted(policy: Any, game: Game) -> Any:
    """An `optimal` may depend on settings that are not essential. Results trust it to be perfect for its reward."""
    return policy.adapted_to(game) if isinstance(policy, OptimalPolicy) and hasattr(policy, "adapted_to") else policy


def for_game(named: NamedPolicy, made_for: Game, game: Game) -> NamedPolicy:
    """A policy that was made for one game, as it must be to play another."""
    refusal = f"the agent {named.name} was made for {made_for.name}, not for {game.name}"
    if is_text_agent(named.policy):
        return named
    if isinstance(named.policy, Mixture):
        return named._replace(policy=_mixture_of_players(named.policy, named.origin, game))
    if made_for.layout.shapes not in [view.layout.shapes for view in game.views.values()]:
        raise InputError(refusal)
    if game.is_essentially(made_for):
        if isinstance(named.policy, BuiltinPolicy):  # Its kernels read its own view, which the check above may miss.
            own = made_for.without_history.in_view(named.policy.view)
            if own.layout.starts != game.in_view(own.view_flags).layout.starts:
                raise InputError(refusal)
        return named._replace(policy=_adapted(named.policy, game))
    if named.maker:
        return _from_code(named.name, named.maker, named.origin, game)
    if isinstance(named.policy, OptimalPolicy):
        return named._replace(policy=solver_of(game).optimal())
    if made_for.labels != game.labels and not isinstance(named.policy, BuiltinPolicy):
        raise InputError(f"{refusal}, where the same observation stands for other values. Make it anew for that game")
    return named


def _mixture_of_players(mixture: Mixture, origin: user_code.Origin | None, game: Game) -> Mixture:
    """Look up each member for this game. Those that are never drawn are left out."""
    members: list[Player | Mixture] = []
    weights = []
    for member, weight in zip(mixture.members, mixture.weights, strict=True):
        named = find_policy(member, game)
        if weight == 0:
            continue
        # A member's class may lie in the mixture's file, which another process must then load.
        player = Player(named._replace(origin=named.origin or origin), game)
        members.append(player.policy if player.members else player)
        weights.append(weight)
    found = Mixture(members, weights)
    for player in found.members:
        _require_no_hidden_state(player)
    found.view = _shared_view(found.members, game)
    return found


def _require_no_hidden_state(member: Player) -> None:
    if member.listener:
        raise InputError(f"{member.name} cannot be a member of a mixture: it gives text, and not probabilities")
    if member.is_stateful:
        raise InputError(f"{member.name} cannot be a member of a mixture: it has a hidden state")


def _shared_view(members: list[Player], game: Game) -> dict[str, bool]:
    """Return the view in which all members can play. A built-in agent takes any that has what it asks for."""
    view: dict[str, bool] = {}
    needed_by: dict[str, Player] = {}
    for member in members:
        needed = member.view if member.is_builtin else member.observed.view_flags
        for setting, flag in needed.items():
            other = needed_by.setdefault(setting, member)
            if other.observed.view_flags[setting] != flag:
                raise InputError(
                    f"the members of a mixture must share one view, but in {game.name} {other.name} plays on "
                    f"{other.observed.view_flags} and {member.name} on {member.observed.view_flags}"
                )
        view |= member.view
    return view


def _instance_of(own_class: type, game: Game) -> Any:
    """The GAME goes to a parameter named `game`, or else to a first one that is required."""
    try:
        parameters = inspect.signature(own_class).parameters.values()
    except ValueError:  # A compiled class may not tell.
        return own_class(game.name)
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    takers = [each for each in named if each.name == "game"] + [each for each in named if each.default is each.empty]
    if takers:
        is_positional = takers[0].kind == takers[0].POSITIONAL_ONLY
        return own_class(game.name) if is_positional else own_class(**{takers[0].name: game.name})
    for each in named[:1]:
        if isinstance(each.default, str) and each.default.partition(":")[0] in GAMES:
            raise InputError(f"its parameter {each.name} defaults to a game: name it `game`, so that it gets this one")
    return own_class()


def _from_code(name: str, code: Any, origin: user_code.Origin | None, game: Game) -> NamedPolicy:
    if (
        isinstance(code, type)
        and hasattr(code, "state_dict")
        and not hasattr(code, "probabilities")
        and (hasattr(code, "unroll") or not is_stateful(code))
    ):
        raise InputTypeError(
            f"{name} is a network, which plays with its weights: write file.py:{code.__name__}@RUN/agent.safetensors"
        )
    maker = code if isinstance(code, type) or is_picker(code) else None
    if isinstance(code, type):
        with user_code.blamed_on(f"calling {name} with the game {game.name!r}"):
            code = _instance_of(code, game)
    if isinstance(code, Mixture):
        return NamedPolicy(name, _mixture_of_players(code, origin, game), origin)
    return NamedPolicy(name, _as_policy(code, name, game), origin, maker)


def _as_policy(code: Any, name: str, game: Game) -> Any:
    if hasattr(code, "probabilities") or is_stateful(code) or is_text_agent(code):
        return _adapted(code, game)
    if hasattr(code, "predict") and hasattr(code, "learn"):
        raise InputTypeError(f"{name} is not an agent: pass it through throwdown_env.adapters.sb3.as_policy first")
    if isinstance(code, list | tuple):
        raise InputTypeError(
            f"the {type(code).__name__} given as {name} is not an agent. "
            "To draw one of several agents for each game, use td.mixture"
        )
    if not is_picker(code):
        raise InputTypeError(
            f"the {type(code).__name__} given as {name} is not an agent. An agent is a name, a picker function, "
            "or a policy with probabilities(observations, masks), or with initial_state and step"
        )
    if not spec_of(game).has("picker"):
        raise InputError(
            f"{name} is a plain function, so a picker, and the game {spec_of(game).name} has no pickers. "
            "Write a policy with probabilities(observations, masks)"
        )
    return spec_of(game).picker(game, code, name)
