"""This module declares and reads the arguments that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.agents.names import read_agent_name
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError
from throwdown_env.support.files import user_path

AGENT_HELP = (
    "Write an agent as a built-in name (see `throwdown list`), a .safetensors file, file.py:name, "
    "file.py:Network@file.safetensors, module:name, pickle:policy.pkl or best_response:AGENT."
)

GameArgument = Annotated[
    str,
    typer.Argument(
        metavar="GAME",
        help="Name a game that `throwdown list` shows. Settings follow a colon, as in memory:n_rows=6,n_cols=6.",
    ),
]
AgentArgument = Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Games = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Play this many games in each match. The default is 10,000, or 10 if a language model plays."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]


def expand_home(path: Path | None) -> Path | None:
    """Expand a leading `~`. Every argument of the type `Path` has this callback."""
    return None if path is None else user_path(path)


def checked_game(game: str, agents: Iterable[str] = ()) -> Game:
    """Return the game, and refuse a wrong name of it or of an agent. This imports nothing slow."""
    resolved = resolve_game(game)
    for agent in agents:
        read_agent_name(agent, resolved)
    return resolved


def setting_pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Split what was given to `--set` into keys and values. The caller refuses a repeated key."""
    pairs = []
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"cannot read --set {text!r}: write KEY=VALUE, as in learning_rate=0.001")
        pairs.append((key.strip(), value.strip()))
    return pairs
