"""How a game names its parts. Each is imported only when it is first needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from throwdown_env.errors import InputTypeError

# What a game may name. The first three are required. The manual's "Add a game" says what each must be.
PARTS = {
    "game": "settings",
    "rules": "rules",
    "observation": "observations",
    "resampling": "resampling of hidden cards",
    "global_state": "global state of its own",
    "opponents": "compiled opponents",
    "solve": "solver",
    "optimal": "optimal agent",
    "oracle": "oracle",
    "mistakes": "kinds of mistake",
    "best_response": "exact best response",
    "best_response_policy": "best response to play",
    "assumption": "assumption behind a best response",
    "estimate": "estimate of exploitability",
    "quick_optimum": "known optimum",
    "sampling": "figures over a sample of deals",
    "advice": "advice",
    "picker": "pickers",
    "networks": "networks",
    "recipe": "training recipe",
    "weights": "shipped agents",
    "scene": "frames",
    "text": "text frames",
    "picture": "pictures",
    "words": "moves in words",
    "prose": "text for language models",
    "jax": "rules in JAX",
    "openspiel": "OpenSpiel state",
}
_load = cache(resolve_name)


class MissingPartError(InputTypeError):
    """The game lacks an optional part. It is a `TypeError`, on which SB3's `make_vec_env` does without frames."""


class Preset(NamedTuple):
    """Settings that have a name."""

    purpose: str
    settings: Mapping[str, Any] = {}


class AgentSetting(NamedTuple):
    """A whole number from 0 on, as in `forgetful:span=6`."""

    default: int
    highest: int


class AgentSpec(NamedTuple):
    """A handcrafted agent. `policy` names a callable that takes the game, the agent's name and its settings."""

    policy: str
    plays: str
    settings: Mapping[str, AgentSetting] = {}


RANDOM = AgentSpec("throwdown_env.core.policy:UniformPolicy", "any legal move, uniformly")


@dataclass(frozen=True, eq=False)
class GameSpec:
    """One version of one game.

    Attributes:
        name: Such as "memory". It must be one of the presets too.
        package: The game's package. Parts are named as `.module:attribute` within it, or by their full name.
        presets: By name.
        parts: Where each of `PARTS` lies.
        agents: The handcrafted agents, in the order in which they are listed.
        sb3_policies: Where its policies for SB3 lie. `MaskableRecurrentPPO` takes the recurrent ones by name.
        version: The env version.
    """

    name: str
    package: str
    presets: Mapping[str, Preset]
    parts: Mapping[str, str]
    agents: Mapping[str, AgentSpec]
    sb3_policies: Mapping[str, str] = field(default_factory=dict)
    version: int = 0

    @property
    def class_name(self) -> str:
        return f"{self.name.title()}Env" + (f"V{self.version}" if self.version else "")

    def load(self, target: str) -> Any:
        return _load(self.package + target if target.startswith(".") else target)

    def require(self, *parts: str) -> None:
        for name in parts:
            if name not in self.parts:
                raise MissingPartError(f"the game {self.name} has no {PARTS[name]}")

    def part(self, name: str) -> Any:
        self.require(name)
        return self.load(self.parts[name])
