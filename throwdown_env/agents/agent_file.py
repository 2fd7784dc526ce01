"""An agent as one `.safetensors` file."""

from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from throwdown_env.agents.names import no_shipped_agent_error
from throwdown_env.core.game import Game
from throwdown_env.core.network import Network, RawNetwork, Shapes
from throwdown_env.core.recipe import MLP, OWN, OWN_RECURRENT
from throwdown_env.core.registry import GAMES, resolve_game, spec_of
from throwdown_env.core.settings import setting_text
from throwdown_env.errors import InputError
from throwdown_env.support.files import Tensors, read_tensor_file, write_tensor_file
from throwdown_env.version import __version__

FORMAT_VERSION = 4  # A file has the lowest version that can hold its network, so that more releases read it.
_SAMPLE_OUTPUTS = "sample_outputs"
# For those, since another processor rounds differently.
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-4


class NetworkSource(Protocol):
    """The code of a user's own network."""

    @property
    def label(self) -> str: ...

    def network(self, game: Game, weights: Tensors) -> Network: ...


@runtime_checkable
class _UsersNetwork(Protocol):
    """Its file holds no code, so it holds some outputs, by which the right code is known."""

    def sample_outputs(self) -> np.ndarray: ...


def networks_of(game: Game) -> dict[str, type[Network]]:
    """The built-in ones, by the name that agent files store. The game's own come first."""
    return {**(spec_of(game).training().networks if spec_of(game).has("training") else {}), MLP: RawNetwork}


def save_agent_file(path: Path, policy: Network, seed: int, steps: int) -> None:
    manifest: dict[str, Any] = {
        "package_version": __version__,
        "game": policy.game.name,
        "settings": policy.game.settings(),
        "encoding_version": spec_of(policy.game).version,
        "network": policy.network,
        "seed": seed,
        "steps": steps,
    }
    if isinstance(policy, _UsersNetwork):
        manifest[_SAMPLE_OUTPUTS] = policy.sample_outputs().tolist()
    write_tensor_file(path, "agent", policy.format_version, manifest, policy.weights)


def load_agent_file(path: Path, game: Game, code: NetworkSource | None = None) -> Network:
    """The file's policy, for playing `game`. The weights of a user's own network need its `code`."""
    manifest, tensors = read_tensor_file(path, "agent", FORMAT_VERSION)
    try:
        own = resolve_game(manifest["game"], **manifest["settings"])
        network, encoding = manifest["network"], manifest["encoding_version"]
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path} is damaged: cannot read its manifest ({error})") from None
    _require_same_game(path, manifest["game"], own, game)
    known, is_own = networks_of(own), network in (OWN, OWN_RECURRENT)
    if not (is_own or network in list(known)) or encoding != spec_of(own).version:
        raise InputError(
            f"{path} holds a network {network!r} for encoding version {encoding}, which this release "
            "does not know: upgrade throwdown-env"
        )
    if is_own and not code:
        raise InputError(f"{path} holds only the weights of someone's own network. Name its code: file.py:name@{path}")
    if code and not is_own:
        raise InputError(f"{path} holds the built-in network {network}, which needs no code: give the path alone")
    policy: Network = code.network(own, tensors) if code else known[network](own, tensors)
    if policy.reads_all and (shapes := game.in_view(policy.view).layout.shapes) != own.layout.shapes:
        parts = ", ".join(name for name, shape in shapes.items() if own.layout.shapes.get(name) != shape)
        raise InputError(
            f"{path} was made for {manifest['game']}, and cannot play {game.name}: the observations differ in {parts}"
        )
    if code:
        require_same_shapes(policy.shapes(), tensors, f"the weights in {path} do not fit {code.label}")
    try:
        fits = policy.shapes() == {name: array.shape for name, array in tensors.items()}
    except KeyError:
        fits = False
    if not fits or any(
        (array.dtype != np.float32 and not code) or not np.isfinite(array).all() for array in tensors.values()
    ):
        raise InputError(f"{path} is damaged: its weights do not make a network for {manifest['game']}")
    if code and _SAMPLE_OUTPUTS in manifest:
        _require_same_outputs(path, policy, code, manifest[_SAMPLE_OUTPUTS])
    return policy


def has_sample_outputs(path: Path) -> bool:
    """Tell whether this is a whole agent file, by which `load_agent_file` can know the code of its network."""
    try:
        manifest, _ = read_tensor_file(path, "agent", FORMAT_VERSION)
    except InputError:
        return False
    return _SAMPLE_OUTPUTS in manifest


def _require_same_outputs(path: Path, policy: Network, code: NetworkSource, stored: Any) -> None:
    assert isinstance(policy, _UsersNetwork)
    outputs = policy.sample_outputs()
    if np.shape(stored) != outputs.shape or not np.allclose(outputs, stored, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE):
        raise InputError(
            f"{code.label} is not the network that {path} was trained with: from the same weights it computes other "
            "outputs. Name the class as it was then, or train the new one in a run of its own"
        )


def require_same_shapes(shapes: Shapes, tensors: Tensors, refusal: str) -> None:
    for name in sorted(shapes.keys() | tensors.keys()):
        stored = tensors[name].shape if name in tensors else "missing"
        if (wanted := shapes.get(name, "missing")) != stored:
            raise InputError(f"{refusal}: {name} is {stored} in the file, and {wanted} in the network")


def _require_same_game(path: Path, own_name: str, own: Game, game: Game) -> None:
    refusal = f"{path} was made for {own_name}, and cannot play {game.name}"
    if spec_of(own) is not spec_of(game):
        raise InputError(refusal)
    differences = [
        f"{name}={setting_text(getattr(own, name))}, not {setting_text(getattr(game, name))}"
        for name in own.essential_settings
        if getattr(own, name) != getattr(game, name)
    ]
    if differences:
        raise InputError(f"{refusal}: it needs {'; '.join(differences)}")


def shipped_file(game: Game) -> Path:
    """The file that `ppo` means. Its view must match too, so that an agent with recall never plays a game without."""
    folder = spec_of(game).weights
    assert folder
    files = {name: path for name in GAMES if (path := folder / f"{name}.safetensors").is_file()}
    for name, path in files.items():
        own = resolve_game(name)
        is_alike = spec_of(own) is spec_of(game) and game.is_essentially(own)
        if is_alike and own.enlarging_flags == game.without_history.enlarging_flags:
            return path
    raise no_shipped_agent_error(game, files)
