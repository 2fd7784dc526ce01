"""The presets, and GAME text such as `pairing-hidden:n_pieces=4,deck_size=6`."""

import re
from typing import Any, NamedTuple

from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.values import is_unset, named_settings, split_settings

KINDS: dict[str, type[Game]] = {"pairing": Pairing, "memory": Memory}


class Preset(NamedTuple):
    kind: str
    settings: dict[str, Any]
    purpose: str


PRESETS = {
    "pairing": Preset("pairing", {}, "the original game"),
    "pairing-open": Preset("pairing", {"deck_size": 8}, "many deals, perfect information"),
    "pairing-hidden": Preset("pairing", {"deck_size": 8, "open_hands": False}, "imperfect information, still solvable"),
    "pairing-large": Preset("pairing", {"n_pieces": 9, "deck_size": 15, "open_hands": False}, "too large to solve"),
    "memory": Preset("memory", {}, "the original game; good play needs passing"),
    "memory-solo": Preset("memory", {"n_players": 1}, "clear the board in few turns"),
    "memory-no-recall": Preset("memory", {"recall": False}, "the agent must do its own remembering"),
    "memory-solo-no-recall": Preset("memory", {"n_players": 1, "recall": False}, "the same, alone"),
    "memory-large": Preset("memory", {"n_rows": 6, "n_cols": 6, "n_players": 4}, "many seats"),
}


def resolve_game(game: str | Game, /, **overrides: Any) -> Game:
    """The game that GAME text names. Keyword settings win over those in the text."""
    if isinstance(game, Game):
        return resolve_game(game.name, **overrides) if overrides else game
    if not isinstance(game, str):
        raise InputTypeError(f"a game is named by text such as 'pairing-hidden', not by {game!r}")
    head, _, tail = game.partition(":")
    preset_name = _preset_name(head)
    preset = PRESETS[preset_name]
    kind = KINDS[preset.kind]
    given = named_settings(split_settings(tail), kind.meanings(), preset.kind)
    given |= named_settings(overrides.items(), kind.meanings(), preset.kind)
    inherited = dict(preset.settings)
    if not is_unset(given.get("hands")):  # Fixed hands bring their own size and deck.
        inherited.pop("n_pieces", None)
        inherited.pop("deck_size", None)
    resolved = kind(**inherited | given)
    text = ",".join(f"{key}={setting_text(getattr(resolved, key))}" for key in given)
    resolved._settle(name=f"{preset_name}:{text}" if text else preset_name)
    return resolved


def _preset_name(head: str) -> str:
    versioned = re.fullmatch(r"(.+)[-_]v(\d+)", head.strip(), re.IGNORECASE)
    name = known_name(versioned[1] if versioned else head, PRESETS, "game")
    if versioned and versioned[2] != "0":
        raise InputError(f"this release has only version 0 of {name}, not version {versioned[2]}")
    return name


def setting_text(value: Any) -> str:
    """A setting's value as GAME text writes it."""
    if isinstance(value, tuple) and isinstance(value[0], tuple):
        return "/".join(" ".join(map(str, hand)) for hand in value)
    if isinstance(value, tuple):
        return f"[{value[0]}]" if len(value) == 1 else " ".join(map(str, value))
    return str(value).lower()
