"""How each game is trained, as data."""

from dataclasses import dataclass, replace

from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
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


_PAIRING = Recipe("pairing", steps=3_000_000)
_MEMORY = Recipe("memory", steps=4_000_000, rollout_steps=32, gae_lambda=0.6)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _PAIRING,
        replace(_PAIRING, name="pairing-self-play", steps=30_000_000, averaged_share=0.2),
        _MEMORY,
        replace(_MEMORY, name="memory-solo", steps=1_000_000),
        replace(_MEMORY, name="memory-self-play", steps=10_000_000, stall_limit=2),
    )
}


def recipe_for(game: Game, self_play: bool) -> Recipe:
    assert isinstance(game, Pairing | Memory)
    if game.n_seats == 1:
        return RECIPES["memory-solo"]
    return RECIPES[f"{game.kind}-self-play" if self_play else game.kind]
