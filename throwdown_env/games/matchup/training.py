"""These recipes train the match-up game's network, which is in `table_network.py`."""

from dataclasses import replace

from throwdown_env.core.recipe import OTHER_NETWORKS, Recipe
from throwdown_env.errors import known_name
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.table_network import MatchupNetwork

NETWORKS = {MatchupNetwork.name_in_files: MatchupNetwork}

_TABLE = Recipe(
    "matchup",
    steps=2_000_000,
    network=MatchupNetwork.name_in_files,
    hidden=(32, 16, 16, 16),  # a member's embedding, and then the table's entries in each of three layers
    critic=(64,),
    n_games=512,
    rollout_steps=13,  # as many as a game of five members has moves
    batch_size=512,
    learning_rate=(3e-3, 1e-4),
    entropy=(0.1, 0.01),
    gae_lambda=0.5,
)
_SELF_PLAY = replace(
    _TABLE,
    name="matchup-self-play",
    steps=20_000_000,
    batch_size=13 * 64,
    entropy=(0.12, 0.015),
    random_start_share=0.3,
    averaged_share=0.05,
)


def recipe_for(game: Matchup, self_play: bool, network: str | None) -> Recipe:
    """Return the recipe for this way of training, at any size of team. Refuse any network but `table`."""
    if network:
        known_name(network, list(NETWORKS), "match-up network", OTHER_NETWORKS)
    return _SELF_PLAY if self_play else _TABLE
