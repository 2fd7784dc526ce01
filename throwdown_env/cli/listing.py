"""The command `list` shows the games, their settings and the built-in agents."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from throwdown_env.agents.names import builtin_agents
from throwdown_env.cli.arguments import AsJson
from throwdown_env.cli.terminal import print_blocks, print_json
from throwdown_env.core.recipe import MEANINGS
from throwdown_env.core.registry import GAMES, default_game, resolve_game, specs
from throwdown_env.core.settings import setting_text
from throwdown_env.core.spec import AgentSpec, Preset
from throwdown_env.support.display import Table

_LONGEST_SETTING = 32


@dataclass
class _ListedAgent:
    """This is what the list says of all built-in agents of one name. Games may share a name."""

    games: list[str]
    settings: dict[str, int]  # their defaults
    plays: str  # how it plays, in words


def _agents() -> dict[str, _ListedAgent]:
    """Return the built-in agents by name, the handcrafted ones first."""
    agents: dict[str, _ListedAgent] = {}

    def add(name: str, agent: AgentSpec, game_name: str) -> None:
        if name not in agents:
            defaults = {key: setting.default for key, setting in agent.settings.items()}
            agents[name] = _ListedAgent(games=[], settings=defaults, plays=agent.plays)
        listed = agents[name]
        listed.games.append(game_name)
        is_in_the_text = agent.plays in listed.plays
        if not is_in_the_text:
            listed.plays += f". In {game_name}: {agent.plays}"

    for spec in specs():
        for name, handcrafted in spec.agents.items():
            add(name, handcrafted, default_game(spec))
    for spec in specs():
        for name, agent in builtin_agents(spec).items():
            is_handcrafted = name in spec.agents
            if not is_handcrafted:  # These are `optimal` and `ppo`.
                add(name, agent, default_game(spec))
    return agents


def _presets() -> dict[str, Preset]:
    """Return all presets by the name that a user types: `memory` for env version 0, and `memory-v1` for version 1."""
    presets = {}
    for name, spec in GAMES.items():  # Each preset's name leads to the spec of its game.
        name_in_spec = name.removesuffix(f"-v{spec.version}")
        presets[name] = spec.presets[name_in_spec]
    return presets


def _as_texts(settings: Mapping[str, object]) -> list[str]:
    return [f"{key}={setting_text(value)}" for key, value in settings.items()]


def _presets_table() -> Table:
    rows = []
    for name, preset in _presets().items():
        # A whole table would crowd out the other columns, so a long value is cut. `--json` has all of it.
        settings = [textwrap.shorten(text, _LONGEST_SETTING, placeholder=" ...") for text in _as_texts(preset.settings)]
        rows.append([name, ", ".join(settings), preset.purpose])
    return Table(["game", "settings", "what it is for"], rows)


def _settings_table(game_name: str) -> Table:
    game = resolve_game(game_name)
    rows = []
    for key, meaning in game.meanings().items():
        rows.append([key, setting_text(getattr(game, key)), meaning])
    return Table([f"{game_name} setting", "default", "meaning"], rows)


def _agents_table() -> Table:
    rows = []
    for name, agent in _agents().items():
        name_with_settings = ":".join([name, *_as_texts(agent.settings)])
        rows.append([name_with_settings, ", ".join(agent.games), agent.plays])
    return Table(["agent", "games", "how it plays"], rows)


def _print_as_tables() -> None:
    print_blocks(_presets_table(), "")
    for spec in specs():
        print_blocks(_settings_table(default_game(spec)), "")
    print_blocks(Table(["train --set", "meaning"], list(MEANINGS.items())), "")
    print_blocks(
        _agents_table(),
        "\nSettings follow a colon: pairing-hidden:n_pieces=4,deck_size=6",
        "Your own agent is a .safetensors file, or code as file.py:name or module:name.",
        "best_response:AGENT plays the best response to AGENT.",
    )


def _print_as_json() -> None:
    games = {}
    for name, preset in _presets().items():
        game = resolve_game(name)
        settings = {key: getattr(game, key) for key in game.meanings()}
        games[name] = {"kind": GAMES[name].name, "settings": settings, "purpose": preset.purpose}
    meanings = {default_game(spec): spec.game().meanings() for spec in specs()}
    agents = {name: asdict(agent) for name, agent in _agents().items()}
    print_json({"games": games, "settings": meanings, "agents": agents, "recipe": MEANINGS})


def list_command(as_json: AsJson = False) -> None:
    """List the games, settings, hyperparameters and built-in agents."""
    if as_json:
        _print_as_json()
    else:
        _print_as_tables()
