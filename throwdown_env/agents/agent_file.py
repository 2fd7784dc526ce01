"""An agent as one `.safetensors` file."""

from pathlib import Path

import numpy as np

from throwdown_env.agents.network import Layers, NetworkPolicy
from throwdown_env.agents.policy import BuiltinPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.base import Game
from throwdown_env.games.presets import resolve_game, setting_text
from throwdown_env.tensor_file import read_tensor_file, write_tensor_file
from throwdown_env.version import __version__

FORMAT_VERSION = 1


def save_agent_file(path: Path, policy: BuiltinPolicy, seed: int, steps: int) -> None:
    assert isinstance(policy, NetworkPolicy)
    tensors: dict[str, np.ndarray] = {}
    for index, (weights, bias) in enumerate(policy.layers):
        tensors |= {f"layers.{index}.weights": weights, f"layers.{index}.bias": bias}
    manifest = {
        "package_version": __version__,
        "game": policy.game.name,
        "settings": policy.game.settings(),
        "encoding_version": policy.game.env_version,
        "network": policy.encoder.name,
        "seed": seed,
        "steps": steps,
    }
    write_tensor_file(path, "agent", FORMAT_VERSION, manifest, tensors)


def load_agent_file(path: Path, game: Game) -> NetworkPolicy:
    """The file's policy, for playing `game`."""
    manifest, tensors = read_tensor_file(path, "agent", FORMAT_VERSION)
    try:
        own = resolve_game(manifest["game"], **manifest["settings"])
        layers = [
            (tensors[f"layers.{index}.weights"], tensors[f"layers.{index}.bias"]) for index in range(len(tensors) // 2)
        ]
        network, encoding = manifest["network"], manifest["encoding_version"]
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path} is damaged: cannot read its manifest ({error})") from None
    _require_same_game(path, manifest["game"], own, game)
    policy = NetworkPolicy(own, layers)
    if (network, encoding) != (policy.encoder.name, own.env_version):
        raise InputError(
            f"{path} holds a network {network!r} for encoding version {encoding}, which this release "
            "does not know: upgrade throwdown-env"
        )
    if not _fits(layers, policy.encoder.n_features, policy.encoder.n_choices):
        raise InputError(f"{path} is damaged: its weights do not make a network for {manifest['game']}")
    return policy


def _require_same_game(path: Path, own_name: str, own: Game, game: Game) -> None:
    refusal = f"{path} was made for {own_name}, and cannot play {game.name}"
    if own.kind != game.kind:
        raise InputError(refusal)
    differences = [
        f"{name}={setting_text(getattr(own, name))}, not {setting_text(getattr(game, name))}"
        for name in own.essential_settings
        if getattr(own, name) != getattr(game, name)
    ]
    if differences:
        raise InputError(f"{refusal}: it needs {'; '.join(differences)}")


def _fits(layers: Layers, n_inputs: int, n_outputs: int) -> bool:
    for weights, bias in layers:
        if bias.ndim != 1 or weights.shape != (n_inputs, len(bias)):
            return False
        if any(array.dtype != np.float32 or not np.isfinite(array).all() for array in (weights, bias)):
            return False
        n_inputs = len(bias)
    return bool(layers) and n_inputs == n_outputs
