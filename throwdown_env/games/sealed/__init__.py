"""The sealed game has the match-up game's table, but both captains choose at the same time and in secret."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, JaxRules, Preset, Resampling, Rules, Text, Training

if TYPE_CHECKING:
    from throwdown_env.core.canvas import Picture
    from throwdown_env.core.policy import Policy
    from throwdown_env.core.recipe import Recipe
    from throwdown_env.core.scene import Notes, Scene
    from throwdown_env.core.solving import Solver
    from throwdown_env.games.sealed.game import Sealed
    from throwdown_env.games.sealed.openspiel import SealedState
    from throwdown_env.games.sealed.scene import SealedScene
    from throwdown_env.games.teams.torch_network import TableModule


def _in_tenths(*rows: str) -> tuple[tuple[float, ...], ...]:
    """Return a table of chances from rows of digits, which count tenths."""
    table = []
    for row in rows:
        table.append(tuple(int(digit) / 10 for digit in row.split()))
    return tuple(table)


_SIX = _in_tenths(
    "8 6 5 3 3 1",
    "1 1 2 8 6 9",
    "5 6 9 7 6 5",
    "6 9 3 8 7 1",
    "4 8 5 1 7 7",
    "8 2 1 8 1 5",
)
_EIGHT = _in_tenths(
    "8 6 5 3 3 1 1 1",
    "2 8 6 9 5 6 9 7",
    "6 5 6 9 3 8 7 1",
    "4 8 5 1 7 7 8 2",
    "1 8 1 5 1 3 5 4",
    "4 1 1 2 1 7 5 6",
    "3 6 7 4 5 9 8 9",
    "4 7 9 6 8 7 7 4",
)


class SealedSpec(GameSpec["Sealed"]):
    """This spec is env version 0 of the sealed game. The class `Sealed` describes its spaces and rewards."""

    name = "sealed"
    presets: ClassVar = {
        "sealed": Preset("choices in secret, on a new table in every game"),
        "sealed-six": Preset("no chance at all, so only mixing hides a policy", {"matrix": _SIX}),
        "sealed-eight": Preset("the same, harder", {"matrix": _EIGHT}),
    }
    agents: ClassVar = {
        "first": AgentSpec("the first legal move"),
        "random": RANDOM,
        "greedy": AgentSpec("takes the best chance in the pairing at hand"),
        "maximin": AgentSpec("the best that it could do if the opponent saw each of its choices", needs_solver=True),
    }
    weights = Path(__file__).with_name("weights")
    is_simultaneous = True

    def game(self) -> type["Sealed"]:
        from throwdown_env.games.sealed.game import Sealed

        return Sealed

    def rules(self) -> Rules:
        from throwdown_env.games.sealed import agents, rules

        return Rules(rules.deal, rules.move, rules.observe, choose=agents.choose)

    def agent(self, game: "Sealed", name: str, settings: Mapping[str, int]) -> "Policy":
        if name == "maximin":
            from throwdown_env.games.sealed.solvers.oracle import Maximin

            return Maximin(game)
        from throwdown_env.games.sealed.agents import First, Greedy

        return First() if name == "first" else Greedy(game)

    def solver(self, game: "Sealed") -> "Solver[Sealed]":
        from throwdown_env.games.sealed.solvers.solver import SealedSolver

        return SealedSolver(game)

    def resampling(self) -> Resampling["Sealed"]:
        from throwdown_env.games.sealed import resampling

        return resampling

    def scene(self, game: "Sealed", state: np.ndarray, seat: int | None, in_person: bool = False) -> "Scene":
        from throwdown_env.games.sealed.scene import scene

        return scene(game, state, seat)

    def paint(self, scene: "SealedScene", notes: "Notes") -> "Picture":
        from throwdown_env.games.teams.picture import paint

        return paint(scene, notes)

    def text(self) -> Text["Sealed"]:
        from throwdown_env.games.sealed import text

        return text

    def training(self) -> Training:
        from throwdown_env.games.sealed import training

        return Training(training.NETWORKS, training.recipe_for)

    def torch_module(self, game: "Sealed", recipe: "Recipe") -> "TableModule":
        from throwdown_env.games.sealed.table_network import SealedNetwork
        from throwdown_env.games.teams.torch_network import TableModule

        return TableModule(SealedNetwork(game, {}).feature_layout, recipe.hidden, recipe.critic)

    def jax(self) -> JaxRules["Sealed"]:
        from throwdown_env.games.sealed import jax_rules

        return jax_rules

    def openspiel(self) -> type["SealedState"]:
        from throwdown_env.games.sealed.openspiel import SealedState

        return SealedState


SPEC = SealedSpec()
