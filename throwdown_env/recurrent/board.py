"""Where saved models look for the policies that belong to a game, such as Memory's `BoardPolicy`."""

from typing import Any

from throwdown_env.core.registry import specs


def game_policies() -> dict[str, Any]:
    """The SB3 policies that the games' specs name, by name."""
    return {name: policy for spec in specs() for name, policy in spec.sb3_policies().items()}


def __getattr__(name: str) -> Any:
    if not (name.endswith("Policy") and name in game_policies()):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return game_policies()[name]
