"""How the pairing game is trained."""

from dataclasses import replace

from throwdown_env.core.recipe import MEMORYLESS, OTHER_NETWORKS, FeedForwardRecipe, Recipe
from throwdown_env.errors import known_name
from throwdown_env.games.pairing.game import Pairing

_OPEN = FeedForwardRecipe("pairing", steps=3_000_000, gae_lambda=0.6, learning_rate=(6e-3, 1e-4))
# Hidden hands call for a mixed strategy, which needs a large entropy bonus, and weight averaging to converge.
_SELF_PLAY = replace(
    _OPEN,
    name="pairing-self-play",
    steps=34_000_000,
    n_games=1024,
    rollout_steps=13,
    learning_rate=(8e-3, 5e-4),
    entropy=(0.2, 0.05),
    gae_lambda=0.3,
    averaged_share=0.25,
)
# With a smaller entropy bonus, play against hidden hands converges short of the best response.
_HIDDEN = replace(
    _OPEN, name="pairing-hidden", steps=2_000_000, learning_rate=(4e-3, 2e-4), entropy=(0.4, 0.02), gae_lambda=0.8
)
_OPEN_SELF_PLAY = replace(_SELF_PLAY, name="pairing-open-self-play", steps=6_000_000, entropy=(0.2, 0.01))
# With no chance in the deal, only the entropy bonus keeps self-play from collapsing to one line of play.
_ONE_DEAL_SELF_PLAY = replace(
    _SELF_PLAY, name="pairing-one-deal-self-play", steps=3_000_000, learning_rate=(3e-3, 3e-4), entropy=(1.0, 0.05)
)


def recipe_for(game: Pairing, self_play: bool, network: str | None) -> Recipe:
    known_name(network or MEMORYLESS, [MEMORYLESS], "pairing network", OTHER_NETWORKS)
    if not self_play:
        return _OPEN if game.open_hands else _HIDDEN
    if game.hands or game.deck_size == game.n_pieces:
        return _ONE_DEAL_SELF_PLAY
    return _OPEN_SELF_PLAY if game.open_hands else _SELF_PLAY
