"""`find_player` turns anything that may stand for an AGENT into a new player for one game."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeGuard, cast

from throwdown_env.agents.agent_file import load_agent_file, shipped_file
from throwdown_env.agents.agent_like import AgentLike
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
from throwdown_env.agents.saved_models import load_saved_model
from throwdown_env.core.game import Game
from throwdown_env.core.player import Playable, Player, PlayerFactory, player_of
from throwdown_env.core.policy import Mixture, OptimalPolicy, TrustedPolicy, UniformPolicy, is_recurrent
from throwdown_env.core.registry import GAMES, resolve_game, solver_of, spec_of
from throwdown_env.errors import InputError, InputTypeError, require_extra
from throwdown_env.support import user_code
from throwdown_env.support.user_code import Origin, name_of


def find_player(agent: AgentLike, game: Game) -> Player:
    """Make a new player for an AGENT, without trying its policy. A `Player` counts as an AGENT here."""
    if isinstance(agent, Player):
        return _for_game(agent, game)
    if isinstance(agent, str | os.PathLike):
        return _from_text(os.fspath(agent).strip(), game)
    return _from_code(agent, name_of(agent), None, game)


def is_picker(agent: object) -> TypeGuard[Callable[..., int]]:
    """Tell whether this AGENT is taken for a picker, as any callable is that is neither a class nor a policy."""
    return callable(agent) and not _is_policy(agent) and not isinstance(agent, type)


def _is_policy(code: object) -> TypeGuard[Playable]:
    return hasattr(code, "probabilities") or is_recurrent(code)


# An AGENT that is given as text.


def _from_text(text: str, game: Game) -> Player:
    meant = read_agent_name(text, game)
    if isinstance(meant, Path):
        return player_of(load_agent_file(meant, game), text, game)
    if isinstance(meant, OwnNetworkName):
        return _from_own_network(meant, text, game)
    if isinstance(meant, SavedModelName):
        return player_of(load_saved_model(meant.prefix, meant.path), text, game)
    if isinstance(meant, PickleName):
        policy, game_name = load_pickled_policy(meant.path)
        made_for = resolve_game(game_name or game)
        return _for_game(_from_code(policy, text, None, made_for), game)
    if isinstance(meant, CodeName):
        code, origin = user_code.load(meant.source, meant.name)
        return _from_code(code, text, origin, game)
    if isinstance(meant, BestResponseName):
        target = find_player(meant.target, game)
        response = solver_of(game).best_response_policy(target)
        return player_of(response, f"{BEST_RESPONSE}:{target.name}", game)
    return player_of(_builtin_policy(meant, game), meant.label, game)


def _from_own_network(meant: OwnNetworkName, name: str, game: Game) -> Player:
    require_extra("torch", "A network of your own", "torch")
    from throwdown_env.agents.own_network import network_code

    code = network_code(meant.code)
    network = load_agent_file(meant.weights, game, code)
    return player_of(network, name, game, code.origin)


def _builtin_policy(meant: BuiltinName, game: Game) -> Playable:
    if meant.name == "ppo":
        return load_agent_file(shipped_file(game), game)
    if meant.name == "optimal":
        return solver_of(game).optimal()
    if meant.name == "random":
        return UniformPolicy()
    return spec_of(game).agent(game, meant.name, meant.settings)


# An AGENT that is given as an object, a class or a function.


def _from_code(code: object, name: str, origin: Origin | None, game: Game) -> Player:
    maker = None  # the class or picker from which `_for_game` can make the policy anew
    if isinstance(code, type):
        maker = code
        _require_no_bare_network(code, name)
        with user_code.blamed_on(f"calling {name} with the game {game.name!r}"):
            code = _instance_of(code, game)
    if isinstance(code, Mixture):
        return player_of(_mixture_of_players(code, origin, game), name, game, origin)
    if isinstance(code, PlayerFactory) or _is_policy(code):
        return player_of(_adapted(code, game), name, game, origin, maker)
    picker = _checked_picker(code, name, game)
    return player_of(spec_of(game).picker(game, picker, name), name, game, origin, maker or picker)


def _require_no_bare_network(own_class: type, name: str) -> None:
    """Refuse the class of a network for `train`, which is no policy without its trained weights."""
    is_torch_module = hasattr(own_class, "state_dict")
    # A recurrent network has `initial_state` and `step` too, but also `unroll`, through which it is trained.
    is_recurrent_policy = is_recurrent(own_class) and not hasattr(own_class, "unroll")
    is_policy = hasattr(own_class, "probabilities") or is_recurrent_policy
    if is_torch_module and not is_policy:
        raise InputTypeError(
            f"{name} is a network, which plays with its weights: "
            f"write file.py:{own_class.__name__}@RUN/agent.safetensors"
        )


def _instance_of(own_class: type, game: Game) -> object:
    """Call a user's class. The GAME goes to a parameter named `game`, or else to the first one that is required."""
    try:
        signature = inspect.signature(own_class)
    except ValueError:  # A compiled class may not tell.
        return own_class(game.name)
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind not in variadic]
    named_game = [parameter for parameter in parameters if parameter.name == "game"]
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]

    if named_game or required:
        taker = (named_game or required)[0]
        if taker.kind == taker.POSITIONAL_ONLY:
            return own_class(game.name)
        return own_class(**{taker.name: game.name})

    if parameters:
        first = parameters[0]
        if isinstance(first.default, str) and first.default.partition(":")[0] in GAMES:
            raise InputError(f"its parameter {first.name} defaults to a game: name it `game`, so that it gets this one")
    return own_class()


def _checked_picker(code: object, name: str, game: Game) -> Callable[..., int]:
    """Return what is no policy as a picker, or refuse it with the likeliest remedy."""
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
    return code


# An AGENT that is a player already, perhaps of another game.


def _for_game(player: Player, game: Game) -> Player:
    """Make a new player that plays `game` as this one plays its own.

    A factory makes another player, and a mixture looks up its members again. For any other policy, some view of
    `game` must have the observations that it was made for. Then:

    - If the games differ in no essential setting, as with another `reward`, the policy is kept.
    - If they do, as with other fixed `hands`, it is made anew where possible: from its class or picker, or by solving.
    - Otherwise it is kept, unless it is a user's and the same entries stand for other values.
    """
    policy = player.policy
    made_for = player.game
    if isinstance(policy, PlayerFactory):
        return player.with_policy(policy, game)
    if isinstance(policy, Mixture):
        return player.with_policy(_mixture_of_players(policy, player.origin, game), game)

    refusal = f"the agent {player.name} was made for {made_for.name}, not for {game.name}"
    if all(view.layout.shapes != made_for.layout.shapes for view in game.views.values()):
        raise InputError(refusal)

    if game.is_essentially(made_for):
        if isinstance(policy, TrustedPolicy):  # Its kernels read fixed offsets, in a view that may not be its game's.
            view_there = made_for.without_history.in_view(policy.view)
            view_here = game.in_view(view_there.view_flags)
            if view_there.layout.starts != view_here.layout.starts:
                raise InputError(refusal)
        return player.with_policy(_adapted(policy, game), game)

    if player.maker:
        return _from_code(player.maker, player.name, player.origin, game)
    if isinstance(policy, OptimalPolicy):
        return player.with_policy(solver_of(game).optimal(), game)
    if made_for.labels != game.labels and not isinstance(policy, TrustedPolicy):
        raise InputError(f"{refusal}, where the same observation stands for other values. Make it anew for that game")
    return player.with_policy(policy, game)


def _adapted(policy: Playable, game: Game) -> Playable:
    """Fit an `optimal` to this game's other settings, since results trust it to be perfect for its reward."""
    if isinstance(policy, OptimalPolicy):
        return policy.adapted_to(game)
    return policy


# The members of a mixture.


def _mixture_of_players(mixture: Mixture, origin: Origin | None, game: Game) -> Mixture:
    """Look up each member for this game. Those that are never drawn are left out."""
    members: list[Player | Mixture] = []
    weights = []
    for member, weight in zip(mixture.members, mixture.weights, strict=True):
        player = find_player(cast(AgentLike, member), game)  # A mistake is reported even if it has no weight.
        if weight == 0:
            continue
        if isinstance(player.policy, Mixture):
            members.append(player.policy)
        else:  # A member's class may lie in the mixture's file, which another process must then load.
            members.append(player_of(player.policy, player.name, game, player.origin or origin, player.maker))
        weights.append(weight)

    flattened = Mixture(members, weights)  # This replaces each inner mixture by its players.
    players = [_checked_member(member) for member in flattened.members]
    flattened.view = _shared_view(players, game)
    return flattened


def _checked_member(member: object) -> Player:
    assert isinstance(member, Player)
    if not member.gives_probabilities:
        raise InputError(f"{member.name} cannot be a member of a mixture: it gives text, and not probabilities")
    if member.is_stateful:
        raise InputError(f"{member.name} cannot be a member of a mixture: it has a hidden state")
    return member


def _shared_view(members: list[Player], game: Game) -> dict[str, bool]:
    """Return the view in which all members can play. A trusted policy takes any that has what it asks for."""
    view: dict[str, bool] = {}
    first_to_need: dict[str, Player] = {}
    for member in members:
        needed = member.view if member.is_trusted else member.observed.view_flags
        for setting, flag in needed.items():
            other = first_to_need.setdefault(setting, member)
            flag_of_other = other.observed.view_flags[setting]  # It observes as it needs to.
            if flag_of_other != flag:
                raise InputError(
                    f"the members of a mixture must share one view, but in {game.name} {other.name} plays on "
                    f"{other.observed.view_flags} and {member.name} on {member.observed.view_flags}"
                )
        view |= member.view  # The flags that no member asks for stay as the game has them.
    return view
