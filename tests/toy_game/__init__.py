"""A third game, with only the required parts. Two seats take turns to draft numbers, and score what they take."""

from collections.abc import Mapping
from typing import ClassVar

from tests.toy_game.agents import Highest
from tests.toy_game.game import Draft
from throwdown_env.core.policy import Policy
from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, Preset, Rules


class DraftSpec(GameSpec[Draft]):
    name = "draft"
    presets: ClassVar = {"draft": Preset("take the best numbers"), "draft-long": Preset("more", {"n_numbers": 8})}
    agents: ClassVar = {"random": RANDOM, "highest": AgentSpec("takes the highest number")}

    def game(self) -> type[Draft]:
        return Draft

    def rules(self) -> Rules:
        from tests.toy_game.rules import deal, move, observe  # Numba is slow to import.

        return Rules(deal, move, observe)

    def agent(self, game: Draft, name: str, settings: Mapping[str, int]) -> Policy:
        return Highest(game)


SPEC = DraftSpec()
