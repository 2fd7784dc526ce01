"""Memory is the card game also known as Concentration. Its spec lists the presets, and loads each part on first use.

Begin with the class `Memory` in `game.py`, which has the rules. These words are used throughout:

- A card is *unseen* until it is first turned, and *known* from then on. Its *face* is its pair number.
- A *pass* is no action of its own, but a turn that misses with two known cards. It can pay, since an unseen card that
  is turned may help the next seat more than the mover. Such a turn is also called *idle*.
- The *stall count* is the number of passes in a row. An unseen card or a taken pair sets it back to 0, and the game
  ends when it reaches `stall_limit`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from throwdown_env.core.spec import (
    RANDOM,
    AgentSetting,
    AgentSpec,
    GameSpec,
    JaxRules,
    Preset,
    Resampling,
    Rules,
    Text,
    Training,
)
from throwdown_env.games.memory.game import MAX_AGE, Memory

if TYPE_CHECKING:
    from throwdown_env.core.canvas import Picture
    from throwdown_env.core.policy import Policy, RecurrentPolicy
    from throwdown_env.core.recipe import Recipe
    from throwdown_env.core.scene import Notes, Scene
    from throwdown_env.core.solving import Solver
    from throwdown_env.games.memory.equivariant_policy import Equivariant
    from throwdown_env.games.memory.openspiel import MemoryState
    from throwdown_env.games.memory.scene import MemoryScene


class MemorySpec(GameSpec[Memory]):
    """This spec hands Memory's parts to the rest of the package. The class `Memory` describes the game."""

    name = "memory"
    presets: ClassVar = {
        "memory": Preset("the original game; good play needs passing"),
        "memory-solo": Preset("clear the board in few turns", {"n_players": 1}),
        "memory-no-recall": Preset("the agent must do its own remembering", {"recall": False}),
        "memory-solo-no-recall": Preset("the same, alone", {"n_players": 1, "recall": False}),
        "memory-large": Preset("many seats", {"n_rows": 6, "n_cols": 6, "n_players": 4}),
    }
    agents: ClassVar = {
        "random": RANDOM,
        "greedy": AgentSpec("perfect recall; takes known pairs, else turns unseen cards"),
        "forgetful": AgentSpec("as greedy, but remembers only the last span flips", {"span": AgentSetting(6, MAX_AGE)}),
        "sweep": AgentSpec("never looks at a face; tries the first free card against the others in turn"),
    }
    weights = Path(__file__).with_name("weights")

    def game(self) -> type[Memory]:
        return Memory

    def rules(self) -> Rules:
        from throwdown_env.games.memory import agents, rules

        return Rules(rules.deal, rules.move, rules.observe, rules.update, agents.choose)

    def agent(self, game: Memory, name: str, settings: Mapping[str, int]) -> "Policy | RecurrentPolicy":
        from throwdown_env.games.memory.agents import Greedy, Sweep

        if name == "sweep":
            return Sweep(game)
        return Greedy(game, **settings)

    def solver(self, game: Memory) -> "Solver[Memory]":
        from throwdown_env.games.memory.solvers.solver import MemorySolver

        return MemorySolver(game)

    def resampling(self) -> Resampling[Memory]:
        from throwdown_env.games.memory import resampling

        return resampling

    def scene(self, game: Memory, state: np.ndarray, seat: int | None, in_person: bool = False) -> "Scene":
        from throwdown_env.games.memory.scene import scene

        return scene(game, state, seat, in_person)

    def paint(self, scene: "MemoryScene", notes: "Notes") -> "Picture":
        from throwdown_env.games.memory.picture import paint

        return paint(scene, notes)

    def text(self) -> Text[Memory]:
        from throwdown_env.games.memory import text

        return text

    def warning_for_text(self, game: Memory) -> str | None:
        advised_limit = max(2, game.n_players)
        if game.stall_limit <= advised_limit:
            return None
        return (
            f"in {game.name}, {game.stall_limit} turns in a row may turn only known cards, at two calls of the model "
            f"each. The setting stall_limit={advised_limit} ends such a game at once"
        )

    def training(self) -> Training:
        from throwdown_env.games.memory import networks, training

        return Training(networks.NETWORKS, training.recipe_for, training.training_game)

    def torch_module(self, game: Memory, recipe: "Recipe") -> "Equivariant":
        from throwdown_env.games.memory.equivariant_policy import Equivariant

        return Equivariant(game.layout.size, game.n_actions, recipe.hidden[0], recipe.hidden[1:], recipe.critic)

    def jax(self) -> JaxRules[Memory]:
        from throwdown_env.games.memory import jax_rules

        return jax_rules

    def openspiel(self) -> type["MemoryState"]:
        from throwdown_env.games.memory.openspiel import MemoryState

        return MemoryState

    def sb3_policies(self) -> Mapping[str, type]:
        from throwdown_env.games.memory.board_policy import BoardPolicy
        from throwdown_env.games.memory.equivariant_policy import EquivariantPolicy

        return {"BoardPolicy": BoardPolicy, "EquivariantPolicy": EquivariantPolicy}


SPEC = MemorySpec()
