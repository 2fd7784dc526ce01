"""An agent as one `.safetensors` file, with its manifest as JSON in the header. Loading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from throwdown_env.agents.network import Layers, NetworkPolicy
from throwdown_env.errors import InputError
from throwdown_env.files import write_atomically
from throwdown_env.games.base import Game
from throwdown_env.games.presets import resolve_game, setting_text
from throwdown_env.version import __version__

FORMAT_VERSION = 1
_HEADER_KEY = "throwdown"


def _checksum(manifest: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(f"{name}{tensors[name].dtype}{tensors[name].shape}".encode() + tensors[name].tobytes())
    return digest.hexdigest()


def save_agent_file(path: Path, policy: NetworkPolicy, seed: int, steps: int) -> None:
    tensors = {}
    for index, (weights, bias) in enumerate(policy.layers):
        tensors[f"layers.{index}.weights"] = np.ascontiguousarray(weights)
        tensors[f"layers.{index}.bias"] = bias
    manifest = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "game": policy.game.name,
        "settings": policy.game.settings(),
        "encoding_version": policy.game.env_version,
        "network": policy.encoder.name,
        "seed": seed,
        "steps": steps,
    }
    header = json.dumps({**manifest, "sha256": _checksum(manifest, tensors)})
    write_atomically(path, safetensors.numpy.save(tensors, metadata={_HEADER_KEY: header}))


def read_agent_file(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the tensors, found whole."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {}).get(_HEADER_KEY)
            if header is None:
                raise InputError(f"{path} is not a throwdown agent: its header has no manifest")
            manifest = json.loads(header)
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {manifest['format_version']}, and this release reads "
                    f"up to {FORMAT_VERSION}: upgrade throwdown-env"
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is cut short, damaged or not an agent file ({error})") from None
    if manifest.pop("sha256", None) != _checksum(manifest, tensors):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    return manifest, tensors


def load_agent_file(path: Path, game: Game) -> NetworkPolicy:
    """The file's policy, for playing `game`."""
    manifest, tensors = read_agent_file(path)
    try:
        own = resolve_game(manifest["game"], **manifest["settings"])
        layers = [
            (tensors[f"layers.{index}.weights"], tensors[f"layers.{index}.bias"])
            for index in range(len(tensors) // 2)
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
