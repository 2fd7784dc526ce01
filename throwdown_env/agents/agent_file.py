"""An agent file is one `.safetensors` file, with a network's weights and a manifest that names its game."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from throwdown_env.agents.names import no_shipped_agent_error
from throwdown_env.core.compiled_network import RawNetwork
from throwdown_env.core.game import Game
from throwdown_env.core.network import Network, Shapes
from throwdown_env.core.recipe import MLP, OWN, OWN_RECURRENT
from throwdown_env.core.registry import GAMES, resolve_game, spec_of
from throwdown_env.core.settings import setting_text
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors, read_tensor_file, write_tensor_file
from throwdown_env.version import __version__

# This is the highest version that is read. A file is written in its network's `format_version`, the lowest that can
# hold it, so that more releases read it.
FORMAT_VERSION = 4
_SAMPLE_OUTPUTS = "sample_outputs"
# Sample outputs need only agree this closely, since another processor rounds differently.
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-4


class NetworkSource(Protocol):
    """This is what loading a file needs of `own_network.NetworkCode`, whose module would import torch."""

    @property
    def label(self) -> str: ...

    def network(self, game: Game, weights: Tensors) -> Network: ...


@runtime_checkable
class _UsersNetwork(Protocol):
    """This network runs a user's class. Its file holds no code, but some outputs, by which the right code is known."""

    def sample_outputs(self) -> np.ndarray: ...


class _AgentFile(NamedTuple):
    """This is an agent file as it was read, before it is checked against a game.

    Attributes:
        game_name: The GAME that it was made for, as its manifest spells it.
        made_for: That game, with the manifest's settings.
    """

    path: Path
    manifest: dict[str, Any]
    weights: Tensors
    game_name: str
    made_for: Game
    network_name: str
    encoding_version: int


def networks_of(game: Game) -> dict[str, type[Network]]:
    """Return the built-in networks, by the name that agent files store. The game's own come first."""
    spec = spec_of(game)
    games_own = spec.training().networks if spec.has("training") else {}
    return {**games_own, MLP: RawNetwork}


def save_agent_file(path: Path, policy: Network, seed: int, steps: int) -> None:
    """Write a network, with the seed and the number of steps of its training."""
    manifest: dict[str, object] = {
        "package_version": __version__,
        "game": policy.game.name,
        "settings": policy.game.settings(),
        "encoding_version": spec_of(policy.game).version,
        "network": policy.name_in_files,
        "seed": seed,
        "steps": steps,
    }
    if isinstance(policy, _UsersNetwork):
        manifest[_SAMPLE_OUTPUTS] = policy.sample_outputs().tolist()
    write_tensor_file(path, "agent", policy.format_version, manifest, policy.weights)


def load_agent_file(path: Path, game: Game, code: NetworkSource | None = None) -> Network:
    """Return the file's policy, for playing `game`. The weights of a user's own network need its `code`."""
    file = _read(path)
    _require_same_game(file, game)
    policy = _network_in(file, code)
    if policy.reads_all:  # Its inputs are the whole observation, and not features of some parts.
        _require_same_observations(file, game.in_view(policy.view), game)
    if code:
        require_same_shapes(policy.shapes(), file.weights, f"the weights in {path} do not fit {code.label}")
    if not _has_sound_weights(policy, file.weights, needs_float32=not code):
        raise InputError(f"{path} is damaged: its weights do not make a network for {file.game_name}")
    if code and _SAMPLE_OUTPUTS in file.manifest:
        _require_same_outputs(file, policy, code)
    return policy


def _read(path: Path) -> _AgentFile:
    manifest, weights = read_tensor_file(path, "agent", FORMAT_VERSION)
    try:
        return _AgentFile(
            path,
            manifest,
            weights,
            game_name=manifest["game"],
            made_for=resolve_game(manifest["game"], **manifest["settings"]),
            network_name=manifest["network"],
            encoding_version=manifest["encoding_version"],
        )
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path} is damaged: cannot read its manifest ({error})") from None


def _require_same_game(file: _AgentFile, game: Game) -> None:
    refusal = f"{file.path} was made for {file.game_name}, and cannot play {game.name}"
    if spec_of(file.made_for) is not spec_of(game):
        raise InputError(refusal)
    differences = []
    for name in file.made_for.essential_settings:
        needed = getattr(file.made_for, name)
        given = getattr(game, name)
        if needed != given:
            differences.append(f"{name}={setting_text(needed)}, not {setting_text(given)}")
    if differences:
        raise InputError(f"{refusal}: it needs {'; '.join(differences)}")


def _network_in(file: _AgentFile, code: NetworkSource | None) -> Network:
    """Make the network that the manifest names. Its weights are not checked yet."""
    path = file.path
    builtin = networks_of(file.made_for)
    name = file.network_name
    needs_code = name in (OWN, OWN_RECURRENT)
    is_known = needs_code or name in list(builtin)  # A damaged manifest may hold what a dict cannot look up.
    if not is_known or file.encoding_version != spec_of(file.made_for).version:
        raise InputError(
            f"{path} holds a network {name!r} for encoding version {file.encoding_version}, which this release "
            "does not know: upgrade throwdown-env"
        )
    if needs_code and not code:
        raise InputError(f"{path} holds only the weights of someone's own network. Name its code: file.py:name@{path}")
    if code and not needs_code:
        raise InputError(f"{path} holds the built-in network {name}, which needs no code: give the path alone")
    if code:
        return code.network(file.made_for, file.weights)
    return builtin[name](file.made_for, file.weights)


def _require_same_observations(file: _AgentFile, view: Game, game: Game) -> None:
    """Refuse a game whose observations, in the network's `view`, have other parts than those it was trained on."""
    trained_on = file.made_for.layout.shapes
    if view.layout.shapes == trained_on:
        return
    given = view.layout.shapes
    parts = ", ".join(name for name in given | trained_on if given.get(name) != trained_on.get(name))
    raise InputError(
        f"{file.path} was made for {file.game_name}, and cannot play {game.name}: the observations differ in {parts}"
    )


def require_same_shapes(shapes: Shapes, tensors: Tensors, refusal: str) -> None:
    """Refuse a file's tensors unless they have a network's shapes. The message begins with `refusal`."""
    for name in sorted(shapes.keys() | tensors.keys()):
        stored = tensors[name].shape if name in tensors else "missing"
        wanted = shapes.get(name, "missing")
        if stored != wanted:
            raise InputError(f"{refusal}: {name} is {stored} in the file, and {wanted} in the network")


def _has_sound_weights(policy: Network, weights: Tensors, needs_float32: bool) -> bool:
    try:
        wanted_shapes = policy.shapes()
    except KeyError:  # A layer is missing.
        return False
    if wanted_shapes != {name: array.shape for name, array in weights.items()}:
        return False
    if needs_float32 and any(array.dtype != np.float32 for array in weights.values()):
        return False
    return all(np.isfinite(array).all() for array in weights.values())


def _require_same_outputs(file: _AgentFile, policy: Network, code: NetworkSource) -> None:
    assert isinstance(policy, _UsersNetwork)
    outputs = policy.sample_outputs()
    try:
        stored = np.array(file.manifest[_SAMPLE_OUTPUTS], float)
    except (TypeError, ValueError):
        raise InputError(f"{file.path} is damaged: its sample outputs are not a table of numbers") from None
    if stored.shape != outputs.shape or not np.allclose(outputs, stored, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE):
        raise InputError(
            f"{code.label} is not the network that {file.path} was trained with: from the same weights it computes "
            "other outputs. Name the class as it was then, or train the new one in a run of its own"
        )


def has_sample_outputs(path: Path) -> bool:
    """Tell whether this is a readable agent file with sample outputs, as that of a user's own network has."""
    try:
        manifest, _ = read_tensor_file(path, "agent", FORMAT_VERSION)
    except InputError:
        return False
    return _SAMPLE_OUTPUTS in manifest


def shipped_file(game: Game) -> Path:
    """Find the file that `ppo` means. The game must suit the agent of a shipped preset, and have its view.

    So the agent of `memory` does not play `memory:recall=false`. Only a history that the game adds makes no difference.
    """
    folder = spec_of(game).weights
    assert folder
    paths = {preset: folder / f"{preset}.safetensors" for preset in GAMES}
    shipped_presets = [preset for preset, path in paths.items() if path.is_file()]
    for preset in shipped_presets:
        made_for = resolve_game(preset)
        is_alike = spec_of(made_for) is spec_of(game) and game.suits_an_agent_of(made_for)
        if is_alike and made_for.enlarging_flags == game.without_history.enlarging_flags:
            return paths[preset]
    raise no_shipped_agent_error(game, shipped_presets)
