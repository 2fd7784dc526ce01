"""In the match-up game, two captains take turns to pair their teams, and both know who is likely to beat whom.

`game.py` describes its spaces and rewards, and `rules.py` plays it. It shares its order of moves with
`games/pairing`, in `games/reveals`, and its table of chances with `games/sealed`, in `games/teams`.
"""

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
    from throwdown_env.games.matchup.game import Matchup
    from throwdown_env.games.teams.scene import TableScene
    from throwdown_env.games.teams.torch_network import TableModule


class MatchupSpec(GameSpec["Matchup"]):
    """This spec names the match-up game's presets and agents, and imports each of its parts on first use."""

    name = "matchup"
    presets: ClassVar = {
        "matchup": Preset("a new table in every game, so a policy must generalise"),
        "matchup-large": Preset("the same, harder", {"n_pieces": 8}),
    }
    agents: ClassVar = {
        "first": AgentSpec("reveals its first piece; pairs with the first offered"),
        "random": RANDOM,
        "greedy": AgentSpec("takes the best chance in the pairing at hand"),
    }
    weights = Path(__file__).with_name("weights")

    def game(self) -> type["Matchup"]:
        from throwdown_env.games.matchup.game import Matchup

        return Matchup

    def rules(self) -> Rules:
        from throwdown_env.games.matchup import agents, rules

        return Rules(rules.deal, rules.move, rules.observe, choose=agents.choose)

    def agent(self, game: "Matchup", name: str, settings: Mapping[str, int]) -> "Policy":
        from throwdown_env.games.matchup.agents import Captain

        return Captain(game, name)

    def solver(self, game: "Matchup") -> "Solver[Matchup]":
        from throwdown_env.games.matchup.solvers.solver import MatchupSolver

        return MatchupSolver(game)

    def resampling(self) -> Resampling["Matchup"]:
        from throwdown_env.games.matchup import resampling

        return resampling

    def scene(self, game: "Matchup", state: np.ndarray, seat: int | None, in_person: bool = False) -> "Scene":
        from throwdown_env.games.matchup.scene import scene

        return scene(game, state, seat, in_person)

    def paint(self, scene: "TableScene", notes: "Notes") -> "Picture":
        from throwdown_env.games.teams.picture import paint

        return paint(scene, notes)

    def text(self) -> Text["Matchup"]:
        from throwdown_env.games.matchup import text

        return text

    def training(self) -> Training:
        from throwdown_env.games.matchup import training

        return Training(training.NETWORKS, training.recipe_for)

    def torch_module(self, game: "Matchup", recipe: "Recipe") -> "TableModule":
        from throwdown_env.games.matchup.table_network import MatchupNetwork
        from throwdown_env.games.teams.torch_network import TableModule

        return TableModule(MatchupNetwork(game, {}).feature_layout, recipe.hidden, recipe.critic)

    def jax(self) -> JaxRules["Matchup"]:
        from throwdown_env.games.matchup import jax_rules

        return jax_rules


SPEC = MatchupSpec()
