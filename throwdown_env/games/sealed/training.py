"""These recipes train on the sealed game.

Drawn tables get the network `table`, which generalises between them. A fixed table gets a plain MLP, which learns that
one table in a fraction of the time.
"""

from dataclasses import replace

from throwdown_env.core.compiled_network import RawNetwork
from throwdown_env.core.network import Network
from throwdown_env.core.recipe import MLP, OWN_NETWORKS, Recipe, Schedule
from throwdown_env.errors import known_name
from throwdown_env.games.sealed.game import Sealed
from throwdown_env.games.sealed.table_network import SealedNetwork

NETWORKS: dict[str, type[Network]] = {SealedNetwork.name_in_files: SealedNetwork, MLP: RawNetwork}

_TABLE = Recipe(
    "sealed",
    steps=2_000_000,
    network=SealedNetwork.name_in_files,
    hidden=(32, 16, 16),
    critic=(64,),
    batch_size=512,
    entropy=(0.1, 0.01),
    gae_lambda=0.8,
)
_MLP = replace(_TABLE, name="sealed-mlp", network=MLP, hidden=(128, 128), critic=(64, 64), batch_size=1024)


def _for_self_play(recipe: Recipe, steps: int, entropy: Schedule, magnet_weight: float) -> Recipe:
    """Add a magnet and averaging, or self-play circles, and random starts, which go where a best response goes."""
    return replace(
        recipe,
        name=f"{recipe.name}-self-play",
        steps=steps,
        entropy=entropy,
        magnet_weight=magnet_weight,
        magnet_rate=0.015,
        averaged_share=0.25,
        random_start_share=0.3,
    )


_TABLE_SELF_PLAY = _for_self_play(_TABLE, steps=4_000_000, entropy=(0.12, 0.03), magnet_weight=0.3)
# On one table, play circles unless the entropy bonus and the magnet are stronger.
_FIXED_TABLE_SELF_PLAY = _for_self_play(_TABLE, steps=3_000_000, entropy=(0.3, 0.08), magnet_weight=1.0)
_MLP_SELF_PLAY = _for_self_play(_MLP, steps=5_000_000, entropy=(0.3, 0.08), magnet_weight=1.0)


def recipe_for(game: Sealed, self_play: bool, network: str | None) -> Recipe:
    """Return the recipe for this game, way of training and network."""
    default = MLP if game.matrix else SealedNetwork.name_in_files
    network = known_name(network or default, [SealedNetwork.name_in_files, MLP], "network", OWN_NETWORKS)
    if network == MLP:
        return _MLP_SELF_PLAY if self_play else _MLP
    if not self_play:
        return _TABLE
    return _FIXED_TABLE_SELF_PLAY if game.matrix else _TABLE_SELF_PLAY
