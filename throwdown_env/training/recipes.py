"""How each game is trained, as data."""

from dataclasses import dataclass, replace

from throwdown_env.errors import InputError, known_name
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing

Schedule = tuple[float, float]  # at the start and at the end of the budget

MEMORYLESS = "memoryless"
NETWORK_NAMES = ("board", "lstm", MEMORYLESS)
_MOST_ENTRIES_IN_A_ROLLOUT = 2**26
_MOST_ENTRIES_OBSERVED = 2**31  # by all seats in a rollout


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


@dataclass(frozen=True)
class RecurrentRecipe(Recipe):
    """`hidden` is the width of a cell's features or of the LSTM, and then of both heads."""

    network: str = "board"
    gamma: float = 0.97
    value_weight: float = 0.5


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
_BOARD = RecurrentRecipe(
    "board-solo",
    steps=800_000,
    hidden=(16, 64),
    n_games=128,
    rollout_steps=32,
    batch_size=512,
    learning_rate=(1e-2, 5e-4),
    entropy=(0.02, 0.002),
)
# A known card is a bad move until the network can remember. Much entropy keeps it in play until passing pays.
_BOARD_AGAINST_OTHERS = replace(
    _BOARD, name="board", steps=16_000_000, n_games=512, batch_size=2048, entropy=(0.5, 0.06), gamma=1.0, gae_lambda=0.0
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
        _BOARD,
        _BOARD_AGAINST_OTHERS,
        replace(_BOARD_AGAINST_OTHERS, name="board-self-play", stall_limit=2),
        # Hardly any gradient leads away from uniform play, so this takes bold steps and little entropy.
        RecurrentRecipe(
            "lstm",
            network="lstm",
            steps=4_000_000,
            hidden=(64, 128),
            n_games=2048,
            rollout_steps=8,
            batch_size=4096,
            epochs=3,
            learning_rate=(1e-2, 3e-4),
            entropy=(0.003, 0.003),
            gamma=0.5,
            gae_lambda=0.9,
            value_weight=0.1,
        ),
    )
}


def network_for(game: Game, network: str | None) -> str:
    needs_memory = isinstance(game, Memory) and not game.recall
    if network is None:
        return "board" if needs_memory else MEMORYLESS
    network = known_name(network, NETWORK_NAMES, "network")
    if network != MEMORYLESS and not needs_memory:
        raise InputError(f"the network {network} is for Memory with recall=false, not for {game.name}")
    return network


def _recurrent_recipe(game: Game, self_play: bool, network: str) -> Recipe:
    name = "board-solo" if game.n_seats == 1 else "board-self-play" if self_play else "board"
    return _cut_down(RECIPES[name if network == "board" else network], _MOST_ENTRIES_IN_A_ROLLOUT / game.layout.size)


def _cut_down(recipe: Recipe, most_steps: float) -> Recipe:
    """Observations grow with the square of the board, so the largest boards get fewer games at once."""
    while recipe.n_games > 1 and recipe.n_games * recipe.rollout_steps > most_steps:
        recipe = replace(recipe, n_games=recipe.n_games // 2, batch_size=recipe.batch_size // 2)
    return recipe


def recipe_for(game: Game, self_play: bool, network: str | None = None) -> Recipe:
    if (network := network_for(game, network)) != MEMORYLESS:
        return _recurrent_recipe(game, self_play, network)
    if isinstance(game, Pairing):
        if not self_play:
            return RECIPES["pairing" if game.open_hands else "pairing-hidden"]
        if game.hands or game.deck_size == game.n_pieces:
            return RECIPES["pairing-one-deal-self-play"]
        return RECIPES["pairing-open-self-play" if game.open_hands else "pairing-self-play"]
    name = "memory-self-play" if self_play else "memory"
    if game.n_seats != 2:
        name = "memory-solo" if game.n_seats == 1 else "memory-many-seats"
    return _cut_down(RECIPES[name], _MOST_ENTRIES_OBSERVED / (game.layout.size * game.n_seats))
