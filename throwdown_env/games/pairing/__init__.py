"""In the pairing game, two seats pair off their numbered pieces, and the higher number wins a point.

`game.py` describes its spaces and rewards, and `rules.py` plays it. The phases and the state row are those of
`games/reveals`. These words recur:

- A piece's *value* is the number on it, and its *rank* is its index in the sorted deck. It is *spent* once revealed.
- A *view* is a form of the observation. This game has two: with the setting `history`, and without.
- A *picker* is a plain function that chooses among pieces by their values. See `pickers.py`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, JaxRules, Preset, Resampling, Rules, Text, Training

if TYPE_CHECKING:
    from throwdown_env.core.canvas import Picture
    from throwdown_env.core.policy import Policy
    from throwdown_env.core.scene import Notes, Scene
    from throwdown_env.core.solving import Solver
    from throwdown_env.games.pairing.game import Pairing
    from throwdown_env.games.pairing.openspiel import PairingState
    from throwdown_env.games.pairing.pickers import Picker
    from throwdown_env.games.pairing.scene import PairingScene


class PairingSpec(GameSpec["Pairing"]):
    """This spec names the pairing game's presets and agents, and imports each of its parts on first use."""

    name = "pairing"
    presets: ClassVar = {
        "pairing": Preset("the original game"),
        "pairing-open": Preset("many deals, perfect information", {"deck_size": 8}),
        "pairing-hidden": Preset("imperfect information, still solvable", {"deck_size": 8, "open_hands": False}),
        "pairing-large": Preset("too large to solve", {"n_pieces": 9, "deck_size": 15, "open_hands": False}),
    }
    agents: ClassVar = {
        "first": AgentSpec("reveals its first piece; pairs with the first offered"),
        "random": RANDOM,
        "max": AgentSpec("reveals its highest piece; pairs with the lower"),
        "just_max": AgentSpec("reveals its lowest winning piece; loses a pairing if it can"),
        "thrifty": AgentSpec("reveals as just_max; pairs for its best result"),
    }
    weights = Path(__file__).with_name("weights")

    def game(self) -> type["Pairing"]:
        from throwdown_env.games.pairing.game import Pairing

        return Pairing

    def rules(self) -> Rules:
        from throwdown_env.games.pairing import agents, rules

        return Rules(rules.deal, rules.move, rules.observe, rules.update, agents.choose)

    def agent(self, game: "Pairing", name: str, settings: Mapping[str, int]) -> "Policy":
        from throwdown_env.games.pairing.agents import BatchedPicker

        return BatchedPicker(game, name)

    def solver(self, game: "Pairing") -> "Solver[Pairing]":
        from throwdown_env.games.pairing.solvers.solver import PairingSolver

        return PairingSolver(game)

    def resampling(self) -> Resampling["Pairing"]:
        from throwdown_env.games.pairing import resampling

        return resampling

    def scene(self, game: "Pairing", state: np.ndarray, seat: int | None, in_person: bool = False) -> "Scene":
        from throwdown_env.games.pairing.scene import scene

        return scene(game, state, seat, in_person)

    def paint(self, scene: "PairingScene", notes: "Notes") -> "Picture":
        from throwdown_env.games.pairing.picture import paint

        return paint(scene, notes)

    def text(self) -> Text["Pairing"]:
        from throwdown_env.games.pairing import text

        return text

    def training(self) -> Training:
        from throwdown_env.games.pairing import training

        return Training(training.NETWORKS, training.recipe_for)

    def picker(self, game: "Pairing", function: "Picker", name: str) -> "Policy":
        from throwdown_env.games.pairing.own_picker import picker_policy

        return picker_policy(game, function, name)

    def jax(self) -> JaxRules["Pairing"]:
        from throwdown_env.games.pairing import jax_rules

        return jax_rules

    def openspiel(self) -> type["PairingState"]:
        from throwdown_env.games.pairing.openspiel import PairingState

        return PairingState


SPEC = PairingSpec()
