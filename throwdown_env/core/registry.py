"""The registry knows all games, and reads GAME text such as `pairing-hidden:n_pieces=4,deck_size=6`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
import pettingzoo

from throwdown_env.core.game import Game
from throwdown_env.core.settings import named_settings, setting_text, split_settings
from throwdown_env.core.spec import GameSpec
from throwdown_env.errors import InputError, InputTypeError, known_name

if TYPE_CHECKING:
    from throwdown_env.core.solving import Solver

GAMES: dict[str, GameSpec[Any]] = {}  # by preset; after version 0, as in "memory-v1"


def _versioned(preset: str, version: int) -> str:
    return f"{preset}-v{version}" if version else preset


def register(spec: GameSpec[Any]) -> None:
    """Make a game known to this package, to Gymnasium and to PettingZoo."""
    for preset in spec.presets:
        GAMES[_versioned(preset, spec.version)] = spec
    env_id = f"throwdown/{spec.name.title()}-v{spec.version}"
    if env_id in gymnasium.registry:
        return
    gymnasium.register(
        env_id,
        entry_point="throwdown_env.envs.single:SingleAgentEnv",
        vector_entry_point="throwdown_env.envs.vector:VectorEnv",
        kwargs={"game": default_game(spec)},
        # Gymnasium's wrappers would hide `action_masks()`; the env does their checks itself.
        order_enforce=False,
        disable_env_checker=True,
    )
    if hasattr(pettingzoo, "register"):  # From PettingZoo 1.27.
        pettingzoo.register("aec", env_id, entry_point=f"throwdown_env.envs.aec:{spec.class_name}")
        if spec.is_simultaneous:
            entry_point = "throwdown_env.envs.parallel:ParallelGameEnv"
            pettingzoo.register("parallel", env_id, entry_point=entry_point, kwargs={"game": default_game(spec)})


def specs() -> list[GameSpec[Any]]:
    """List each registered spec once, in the order of registration."""
    return list(dict.fromkeys(GAMES.values()))


def spec_of(game: Game) -> GameSpec[Any]:
    preset, _, _ = game.name.partition(":")
    return GAMES[preset]


def solver_of(game: Game) -> "Solver[Any]":
    return spec_of(game).solver(game)


def default_game(spec: GameSpec[Any]) -> str:
    """Return the GAME text for a game's default settings."""
    return _versioned(spec.name, spec.version)


def _read_preset(typed: str) -> tuple[str, int]:
    """Return the registered preset and the version that text such as `memory` or `Memory-v1` names."""
    typed_preset = typed
    version = 0
    with_version = re.fullmatch(r"(?P<preset>.+)[-_]v(?P<version>\d+)", typed.strip(), re.IGNORECASE)
    if with_version:
        typed_preset = with_version["preset"]
        version = int(with_version["version"])
    all_presets = [preset for spec in specs() for preset in spec.presets]
    preset = known_name(typed_preset, all_presets, "game")
    if _versioned(preset, version) not in GAMES:
        versions = " and ".join(str(spec.version) for spec in specs() if preset in spec.presets)
        raise InputError(f"this release has only version {versions} of {preset}, not version {version}")
    return preset, version


def resolve_game(game: str | Game, /, **overrides: Any) -> Game:
    """Return the game that GAME text names. Keyword settings win over those in the text."""
    if isinstance(game, Game):
        return resolve_game(game.name, **overrides) if overrides else game
    if not isinstance(game, str):
        raise InputTypeError(f"a game is named by text such as 'pairing-hidden', not by {game!r}")
    typed_preset, _, typed_settings = game.partition(":")
    preset, version = _read_preset(typed_preset)
    name = _versioned(preset, version)
    spec = GAMES[name]
    game_class: type[Game] = spec.game()

    given = named_settings(split_settings(typed_settings), game_class.meanings(), spec.name)
    given |= named_settings(overrides.items(), game_class.meanings(), spec.name)
    settings = game_class.inherited(spec.presets[preset].settings, given) | given
    resolved = game_class(name=name, **settings)

    if given:  # The name spells the values as the game has read them, so it is complete only now.
        assignments = [f"{key}={setting_text(getattr(resolved, key))}" for key in given]
        resolved._settle(name=f"{name}:{','.join(assignments)}")
    return resolved


# A user's policy calls `unflatten` at every move.
_resolve_once = lru_cache(maxsize=64)(resolve_game)


def unflatten(observations: Any, game: str) -> dict[str, Any]:
    """Split flat observations into their named parts.

    Args:
        observations: An array or a torch tensor of shape (D,) or (..., D), in any view of the game. The dict that
            `observe` returns works too.
        game: A GAME, such as `"memory"`.

    Returns:
        The parts by name, each with the leading axes of `observations` and then its own shape. They are slices, not
        copies. The game's page in the manual lists them.

    Raises:
        InputError: The game is unknown, or none of its views has D entries.
    """
    if isinstance(observations, Mapping):
        observations = observations["observation"]
    if not hasattr(observations, "shape"):
        observations = np.asarray(observations)
    if not observations.shape:
        raise InputError(f"an observation is an array, not {observations!r}")
    view = _resolve_once(game).view_of_size(observations.shape[-1])
    return view.layout.split(observations)
