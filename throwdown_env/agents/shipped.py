"""Which shipped agent `ppo` means for a game."""

import shlex
from pathlib import Path

from throwdown_env.errors import InputError
from throwdown_env.games.base import Game
from throwdown_env.games.presets import PRESETS, resolve_game

WEIGHTS = Path(__file__).parent / "weights"


def _identity(game: Game) -> list[object]:
    # An agent that is shown every card is no answer to a game about remembering them.
    return [game.kind, *(getattr(game, name) for name in game.essential_settings), getattr(game, "recall", None)]


def shipped_file(game: Game) -> Path:
    files = {name: path for name in PRESETS if (path := WEIGHTS / f"{name}.safetensors").is_file()}
    for name, path in files.items():
        if _identity(resolve_game(name)) == _identity(game):
            return path
    raise InputError(
        f"no ppo agent is shipped for {game.name}, only for {', '.join(files)}. "
        f"To train one, run: throwdown train {shlex.quote(game.name)}"
    )
