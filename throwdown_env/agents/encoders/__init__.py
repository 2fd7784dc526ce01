"""The fixed first and last stages of the trained networks.

An encoder pools an observation into features, and groups the actions into *choices*: actions that
differ only in where a piece or card happens to lie. The learned layers give one logit for each choice.
A change here needs a new encoder name, since agent files depend on every feature.
"""

from throwdown_env.agents.encoders.base import Encoder
from throwdown_env.agents.encoders.cells import CellEncoder
from throwdown_env.agents.encoders.ranks import RankEncoder
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing


def encoder_for(game: Game) -> Encoder:
    if isinstance(game, Pairing):
        return RankEncoder(game)
    assert isinstance(game, Memory)
    return CellEncoder(game)
