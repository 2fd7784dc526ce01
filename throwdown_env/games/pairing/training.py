"""These recipes train the pairing game's network, which is in `rank_network.py`."""

from dataclasses import replace

from throwdown_env.core.recipe import MEMORYLESS, OTHER_NETWORKS, Recipe
from throwdown_env.errors import known_name
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.rank_network import RankNetwork

NETWORKS = {RankNetwork.name_in_files: RankNetwork}

_OPEN = Recipe("pairing", steps=3_000_000, gae_lambda=0.6, learning_rate=(6e-3, 1e-4))
# Hidden hands call for a mixed strategy, which needs a large entropy bonus, weight averaging, and a KL pull toward the
# magnet, a slowly moving copy of the network. A rollout of 13 steps is one game of five pieces each.
_HIDDEN_SELF_PLAY = replace(
    _OPEN,
    name="pairing-self-play",
    steps=60_000_000,
    hidden=(192, 192),
    critic=(128, 64),
    n_games=1024,
    rollout_steps=13,
    learning_rate=(2.5e-3, 2e-4),
    entropy=(0.35, 0.04),
    gae_lambda=0.95,
    averaged_share=0.25,
    magnet_weight=0.2,
    random_start_share=0.25,
)
# With a smaller entropy bonus, play against hidden hands converges short of the best response.
_HIDDEN = replace(
    _OPEN, name="pairing-hidden", steps=2_000_000, learning_rate=(4e-3, 2e-4), entropy=(0.4, 0.02), gae_lambda=0.8
)
_OPEN_SELF_PLAY = replace(
    _HIDDEN_SELF_PLAY,
    name="pairing-open-self-play",
    steps=20_000_000,
    hidden=(128, 128),
    learning_rate=(3e-3, 2e-4),
    entropy=(0.2, 0.01),
    gae_lambda=0.6,
    magnet_weight=0.0,
    random_start_share=0.4,
)
# With no chance in the deal, only the entropy bonus keeps self-play from collapsing to one line of play.
_ONE_DEAL_SELF_PLAY = replace(
    _OPEN,
    name="pairing-one-deal-self-play",
    n_games=1024,
    rollout_steps=13,
    learning_rate=(3e-3, 3e-4),
    entropy=(1.0, 0.05),
    gae_lambda=0.3,
    averaged_share=0.25,
)


def recipe_for(game: Pairing, self_play: bool, network: str | None) -> Recipe:
    """Return the recipe for this game and way of training.

    `MEMORYLESS` is the user's name for the game's own network, which files call `ranks`. Any other name is refused.
    """
    if network:
        known_name(network, [MEMORYLESS], "pairing network", OTHER_NETWORKS)
    if not self_play:
        return _OPEN if game.open_hands else _HIDDEN
    has_one_deal = bool(game.hands) or game.deck_size == game.n_pieces
    if has_one_deal:
        return _ONE_DEAL_SELF_PLAY
    return _OPEN_SELF_PLAY if game.open_hands else _HIDDEN_SELF_PLAY
