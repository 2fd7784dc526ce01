"""Arguments that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.agents.names import read_agent_name
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.files import user_path

AGENT_HELP = (
    "A built-in name, a .safetensors file, file.py:name, file.py:Network@file.safetensors, module:name or "
    "best_response:AGENT."
)

GameText = Annotated[
    str,
    typer.Argument(metavar="GAME", help="A preset with optional settings, as in memory:n_rows=6,n_cols=6."),
]
AgentText = Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Games = Annotated[
    int | None, typer.Option(metavar="N", help="Games in each match. Default: 10,000, or with a text agent 10.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]


def expanded(path: Path | None) -> Path | None:
    """The callback of every argument that is a path."""
    return path and user_path(path)


def checked_game(game: str, agents: Iterable[str] = ()) -> Game:
    """The game. Its name and the agents' names are checked first, before anything slow is imported."""
    resolved = resolve_game(game)
    for agent in agents:
        read_agent_name(agent, resolved)
    return resolved
