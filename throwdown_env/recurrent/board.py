"""Saved models look in this module for the policies that belong to a game, such as Memory's `BoardPolicy`."""

from throwdown_env.core.registry import specs


def game_policies() -> dict[str, type]:
    """Return the SB3 policies of all games' specs, by name."""
    policies: dict[str, type] = {}
    for spec in specs():
        policies.update(spec.sb3_policies())
    return policies


def __getattr__(name: str) -> type:
    # Testing the name's ending first spares most other look-ups the import of every game's policies.
    if name.endswith("Policy") and name in game_policies():
        return game_policies()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
