"""How each game is trained, as data."""

from dataclasses import dataclass, replace

from throwdown_env.games.base import Game
from throwdown_env.games.pairing.game import Pairing

Schedule = tuple[float, float]  # at the start and at the end of the budget


@dataclass(frozen=True)
class Recipe:
    name: str
    steps: int  # the budget when none is given
    hidden: tuple[int, ...] = (64, 64)
    critic: tuple[int, ...] = (64, 64)
    n_games: int = 512
    rollout_steps: int = 16
    batch_size: int = 1024
    epochs: int = 1
    learning_rate: Schedule = (3e-3, 1e-4)  # falls in a line
    entropy: Schedule = (0.05, 0.002)  # falls by a constant factor
    gae_lambda: float = 0.8
    clip_range: float = 0.2
    # The agent is the mean of the weights over this last share of the budget.
    averaged_share: float = 0.0
    # In self-play a shorter stall rule gives the same best play, and spares long runs of passes.
    stall_limit: int | None = None

    def rates(self, progress: float) -> tuple[float, float]:
        """The learning rate and the weight of entropy, with this share of the budget spent."""
        (rate, last_rate), (entropy, last_entropy) = self.learning_rate, self.entropy
        return rate + (last_rate - rate) * progress, entropy * (last_entropy / entropy) ** progress


_PAIRING = Recipe("pairing", steps=3_000_000, gae_lambda=0.6, learning_rate=(6e-3, 1e-4))
# Hidden hands call for mixed play, which takes much entropy, and a mean of the weights to settle.
_PAIRING_SELF_PLAY = replace(
    _PAIRING,
    name="pairing-self-play",
    steps=34_000_000,
    n_games=1024,
    rollout_steps=13,
    learning_rate=(8e-3, 5e-4),
    entropy=(0.2, 0.05),
    gae_lambda=0.3,
    averaged_share=0.25,
)
# The critic of Memory can be nearly exact, so a step is judged by the next value alone.
_MEMORY = Recipe(
    "memory",
    steps=4_000_000,
    hidden=(32, 32),
    critic=(64, 32),
    n_games=1024,
    rollout_steps=32,
    batch_size=2048,
    learning_rate=(1e-2, 2e-4),
    entropy=(0.1, 0.005),
    gae_lambda=0.0,
)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _PAIRING,
        # With less entropy, play against hidden hands settles short of the best reply.
        replace(
            _PAIRING,
            name="pairing-hidden",
            steps=2_000_000,
            learning_rate=(4e-3, 2e-4),
            entropy=(0.4, 0.02),
            gae_lambda=0.8,
        ),
        _PAIRING_SELF_PLAY,
        replace(_PAIRING_SELF_PLAY, name="pairing-open-self-play", steps=6_000_000, entropy=(0.2, 0.01)),
        # With no chance in the deal, only entropy keeps self-play from settling into one line.
        replace(
            _PAIRING_SELF_PLAY,
            name="pairing-one-deal-self-play",
            steps=3_000_000,
            learning_rate=(3e-3, 3e-4),
            entropy=(1.0, 0.05),
        ),
        _MEMORY,
        replace(_MEMORY, name="memory-solo", steps=600_000, n_games=256, batch_size=1024, gae_lambda=0.6),
        replace(_MEMORY, name="memory-self-play", steps=8_000_000, stall_limit=2),
        replace(_MEMORY, name="memory-many-seats", steps=6_000_000, n_games=256, rollout_steps=128, gae_lambda=0.5),
    )
}


def recipe_for(game: Game, self_play: bool) -> Recipe:
    if isinstance(game, Pairing):
        if not self_play:
            return RECIPES["pairing" if game.open_hands else "pairing-hidden"]
        if game.hands or game.deck_size == game.n_pieces:
            return RECIPES["pairing-one-deal-self-play"]
        return RECIPES["pairing-open-self-play" if game.open_hands else "pairing-self-play"]
    if game.n_seats != 2:
        return RECIPES["memory-solo" if game.n_seats == 1 else "memory-many-seats"]
    return RECIPES["memory-self-play" if self_play else "memory"]
