"""`throwdown list`."""

import textwrap
from typing import Any

from throwdown_env.agents.names import builtin_agents
from throwdown_env.cli.terminal import AsJson, print_blocks, print_json
from throwdown_env.core.recipe import MEANINGS
from throwdown_env.core.registry import GAMES, default_game, resolve_game, specs
from throwdown_env.core.settings import setting_text
from throwdown_env.support.display import Table

_LONGEST_SETTING = 32


def _agents() -> dict[str, dict[str, Any]]:
    """By name, the handcrafted ones first. Games may share a name."""
    agents: dict[str, dict[str, Any]] = {}
    everyone = [(name, agent, default_game(spec)) for spec in specs() for name, agent in builtin_agents(spec).items()]
    for name, agent, game in sorted(everyone, key=lambda entry: entry[0] not in GAMES[entry[2]].agents):
        settings = {key: setting.default for key, setting in agent.settings.items()}
        entry = agents.setdefault(name, {"games": [], "settings": settings, "plays": agent.plays})
        entry["games"].append(game)
        entry["plays"] += "" if agent.plays in entry["plays"] else f". In {game}: {agent.plays}"
    return agents


def _all_settings(preset: str) -> dict[str, Any]:
    game = resolve_game(preset)
    return {name: getattr(game, name) for name in game.meanings()}


def _as_text(settings: Any, before_each: str = "") -> list[str]:
    return [f"{before_each}{key}={setting_text(value)}" for key, value in settings.items()]


def _settings_in_brief(settings: Any) -> str:
    """A whole table would crowd out the other columns, so a long value is cut. `--json` has all of it."""
    return ", ".join(textwrap.shorten(each, _LONGEST_SETTING, placeholder=" ...") for each in _as_text(settings))


def command(as_json: AsJson = False) -> None:
    """Show the presets, their settings, the fields of a training recipe and the built-in agents."""
    presets = {name: spec.presets[name.removesuffix(f"-v{spec.version}")] for name, spec in GAMES.items()}
    defaults, agents = {name: resolve_game(name) for name in map(default_game, specs())}, _agents()
    if as_json:
        games = {
            name: {"kind": GAMES[name].name, "settings": _all_settings(name), "purpose": preset.purpose}
            for name, preset in presets.items()
        }
        meanings = {name: game.meanings() for name, game in defaults.items()}
        print_json({"games": games, "settings": meanings, "agents": agents, "recipe": MEANINGS})
        return
    rows = [[name, _settings_in_brief(preset.settings), preset.purpose] for name, preset in presets.items()]
    print_blocks(Table(["game", "settings", "what it is for"], rows), "")
    for name, game in defaults.items():
        rows = [[key, setting_text(getattr(game, key)), meaning] for key, meaning in game.meanings().items()]
        print_blocks(Table([f"{name} setting", "default", "meaning"], rows), "")
    print_blocks(Table(["train --set", "meaning"], [list(pair) for pair in MEANINGS.items()]), "")
    rows = [
        [name + "".join(_as_text(agent["settings"], ":")), ", ".join(agent["games"]), agent["plays"]]
        for name, agent in agents.items()
    ]
    print_blocks(
        Table(["agent", "games", "how it plays"], rows),
        "\nSettings follow a colon: pairing-hidden:n_pieces=4,deck_size=6",
        "Your own agent is a .safetensors file, or code as file.py:name or module:name.",
        "best_response:AGENT plays the best response to AGENT.",
    )
