"""`throwdown list`."""

from throwdown_env.agents.names import BUILTINS
from throwdown_env.cli.options import AsJson
from throwdown_env.cli.terminal import print_json, print_table, say
from throwdown_env.games.presets import KINDS, PRESETS, resolve_game, setting_text


def command(as_json: AsJson = False) -> None:
    """Show the presets, their settings and the built-in agents."""
    games = {
        name: {"kind": preset.kind, "settings": resolve_game(name).settings(), "purpose": preset.purpose}
        for name, preset in PRESETS.items()
    }
    agents = {
        name: {
            "games": agent.games,
            "settings": {key: setting.default for key, setting in agent.settings.items()},
            "plays": agent.plays,
        }
        for name, agent in BUILTINS.items()
    }
    if as_json:
        print_json(
            {
                "games": games,
                "settings": {name: kind.meanings() for name, kind in KINDS.items()},
                "agents": agents,
            }
        )
        return
    print_table(
        ["game", "settings", "what it is for"],
        [
            [
                name,
                ", ".join(f"{key}={setting_text(value)}" for key, value in preset.settings.items()),
                preset.purpose,
            ]
            for name, preset in PRESETS.items()
        ],
    )
    for name, kind in KINDS.items():
        defaults = resolve_game(name).settings()
        say()
        rows = [[key, setting_text(defaults[key]), meaning] for key, meaning in kind.meanings().items()]
        print_table([f"{name} setting", "default", "meaning"], rows)
    say()
    print_table(
        ["agent", "games", "how it plays"],
        [
            [
                name + "".join(f":{key}={each.default}" for key, each in agent.settings.items()),
                ", ".join(agent.games),
                agent.plays,
            ]
            for name, agent in BUILTINS.items()
        ],
    )
    say("\nSettings follow a colon: pairing-hidden:n_pieces=4,deck_size=6")
    say("Your own agent is a .safetensors file, or code as file.py:name or module:name.")
