"""An agent as one `.safetensors` file."""

from pathlib import Path

import numpy as np

from throwdown_env.agents.encoders import encoder_for
from throwdown_env.agents.network import Layers, NetworkPolicy
from throwdown_env.agents.recurrent import NETWORKS, RecurrentNetwork
from throwdown_env.errors import InputError
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.presets import resolve_game, setting_text
from throwdown_env.tensor_file import Tensors, read_tensor_file, write_tensor_file
from throwdown_env.version import __version__

FORMAT_VERSION = 2  # Only recurrent networks need it. The others are written as version 1, which more releases read.

Trained = NetworkPolicy | RecurrentNetwork


def save_agent_file(path: Path, policy: Trained, seed: int, steps: int) -> None:
    if isinstance(policy, RecurrentNetwork):
        version, network, tensors = FORMAT_VERSION, policy.network, policy.weights
    else:
        version, network, tensors = 1, policy.encoder.name, {}
        for index, (weights, bias) in enumerate(policy.layers):
            tensors |= {f"layers.{index}.weights": weights, f"layers.{index}.bias": bias}
    manifest = {
        "package_version": __version__,
        "game": policy.game.name,
        "settings": policy.game.settings(),
        "encoding_version": policy.game.env_version,
        "network": network,
        "seed": seed,
        "steps": steps,
    }
    write_tensor_file(path, "agent", version, manifest, tensors)


def load_agent_file(path: Path, game: Game) -> Trained:
    """The file's policy, for playing `game`."""
    manifest, tensors = read_tensor_file(path, "agent", FORMAT_VERSION)
    try:
        own = resolve_game(manifest["game"], **manifest["settings"])
        network, encoding = manifest["network"], manifest["encoding_version"]
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path} is damaged: cannot read its manifest ({error})") from None
    _require_same_game(path, manifest["game"], own, game)
    known = [encoder_for(own).name, *(NETWORKS if isinstance(own, Memory) else ())]
    if network not in known or encoding != own.env_version:
        raise InputError(
            f"{path} holds a network {network!r} for encoding version {encoding}, which this release "
            "does not know: upgrade throwdown-env"
        )
    policy = _network_from(tensors, network, own)
    if policy is None:
        raise InputError(f"{path} is damaged: its weights do not make a network for {manifest['game']}")
    return policy


def _network_from(tensors: Tensors, network: str, game: Game) -> Trained | None:
    if any(array.dtype != np.float32 or not np.isfinite(array).all() for array in tensors.values()):
        return None
    try:
        if network in NETWORKS:
            recurrent = NETWORKS[network](game, tensors)
            return recurrent if recurrent.shapes() == {name: array.shape for name, array in tensors.items()} else None
        names = [f"layers.{index}" for index in range(len(tensors) // 2)]
        policy = NetworkPolicy(game, [(tensors[f"{name}.weights"], tensors[f"{name}.bias"]) for name in names])
    except KeyError:
        return None
    return policy if _fits(policy.layers, policy.encoder.n_features, policy.encoder.n_choices) else None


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
        n_inputs = len(bias)
    return bool(layers) and n_inputs == n_outputs
