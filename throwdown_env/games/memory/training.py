"""How Memory is trained."""

from dataclasses import replace
from typing import Any

from throwdown_env.core.recipe import MEMORYLESS, OTHER_NETWORKS, Recipe
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.networks import require_board_view

_MOST_ENTRIES_IN_A_ROLLOUT = 2**26
_MOST_ENTRIES_OBSERVED = 2**31  # by all seats in a rollout

# The critic of Memory can be nearly exact, so advantages are one-step TD errors.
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
    train_stall_limit=4,  # Against an opponent that passes, most steps would otherwise be passes.
)
_BOARD = Recipe(
    "board-solo",
    recurrent=True,
    network="board",
    steps=800_000,
    hidden=(16, 64),
    n_games=128,
    rollout_steps=32,
    batch_size=512,
    learning_rate=(1e-2, 5e-4),
    entropy=(0.02, 0.002),
    gamma=0.97,
)
# Turning a known card is a bad move until the network can remember. A large entropy bonus keeps exploring it until
# passing pays.
_BOARD_AGAINST_OTHERS = replace(
    _BOARD, name="board", steps=16_000_000, n_games=512, batch_size=2048, entropy=(0.5, 0.06), gamma=1.0, gae_lambda=0.0
)
_BOARD_SELF_PLAY = replace(_BOARD_AGAINST_OTHERS, name="board-self-play", entropy=(0.4, 0.02), train_stall_limit=2)
_SOLO = replace(
    _MEMORY, name="memory-solo", steps=600_000, n_games=256, batch_size=1024, gae_lambda=0.6, train_stall_limit=None
)
_SELF_PLAY = replace(_MEMORY, name="memory-self-play", steps=8_000_000, train_stall_limit=2)
_MANY = replace(
    _MEMORY,
    name="memory-many-seats",
    steps=6_000_000,
    n_games=256,
    rollout_steps=128,
    gae_lambda=0.5,
    train_stall_limit=None,
)
_EQUIVARIANT = replace(
    _MEMORY,
    name="equivariant",
    network="equivariant",
    steps=30_000_000,
    hidden=(8, 64, 64),
    critic=(64, 64),
    learning_rate=(5e-3, 2e-4),
    entropy=(0.8, 0.01),  # With less at the start, it settles before it has learned when to pass.
)
# The gradient at uniform play is very weak. So these learn only from the next reward, at a high rate.
_LSTM = Recipe(
    "lstm",
    recurrent=True,
    network="lstm",
    steps=4_000_000,
    hidden=(64, 128),
    n_games=2048,
    rollout_steps=8,
    batch_size=4096,
    epochs=3,
    learning_rate=(1e-2, 3e-4),
    entropy=(0.003, 0.003),
    gamma=0.0,
    gae_lambda=0.9,
    value_weight=0.1,
)
_ATTENTION = replace(
    _LSTM,
    name="attention",
    network="attention",
    hidden=(32, 128),
    n_games=512,
    rollout_steps=16,
    batch_size=2048,
    epochs=1,
    learning_rate=(1e-2, 2e-3),
)
# On larger boards that signal is lost in the noise, which then drives the policy below random play.
_MOST_CELLS_AT_A_HIGH_RATE = 8
_CAUTIOUS: dict[str, Any] = {"learning_rate": (3e-3, 3e-4), "entropy": (0.01, 0.01), "epochs": 1, "batch_size": 2048}


def _cut_down(recipe: Recipe, most_steps: float) -> Recipe:
    """Observations grow with the square of the board, so the largest boards get fewer games at once."""
    while recipe.n_games > 1 and recipe.n_games * recipe.rollout_steps > most_steps:
        recipe = replace(recipe, n_games=recipe.n_games // 2, batch_size=recipe.batch_size // 2)
    return recipe


def _memoryless(game: Memory, self_play: bool, network: str) -> Recipe:
    recipe = _SOLO if game.n_seats == 1 else _MANY if game.n_seats > 2 else _SELF_PLAY if self_play else _MEMORY
    if network == MEMORYLESS:
        return _cut_down(recipe, _MOST_ENTRIES_OBSERVED / (game.layout.size * game.n_seats))
    recipe = replace(_EQUIVARIANT, train_stall_limit=recipe.train_stall_limit, gae_lambda=recipe.gae_lambda)
    return _cut_down(recipe, _MOST_ENTRIES_IN_A_ROLLOUT / game.layout.size)


def recipe_for(game: Memory, self_play: bool, network: str | None) -> Recipe:
    board = _BOARD if game.n_seats == 1 else _BOARD_SELF_PLAY if self_play else _BOARD_AGAINST_OTHERS
    changes = _CAUTIOUS if game.n_cells > _MOST_CELLS_AT_A_HIGH_RATE else {}
    recurrent = {each.network: each for each in (board, replace(_ATTENTION, **changes), replace(_LSTM, **changes))}
    known = [*recurrent, _EQUIVARIANT.network, MEMORYLESS]
    network = known_name(network or (MEMORYLESS if game.recall else "board"), known, "network", OTHER_NETWORKS)
    if network not in recurrent:
        require_board_view(game, network)
        return _memoryless(game, self_play, network)
    if game.recall:
        raise InputError(f"the network {network} is for Memory with recall=false, not for {game.name}")
    # In every view, the hidden state of `board` is as large as a view of the whole board.
    view = game.board_view if network == "board" else game
    return _cut_down(recurrent[network], _MOST_ENTRIES_IN_A_ROLLOUT / view.layout.size)


def training_game(game: Memory, recipe: Recipe) -> Memory:
    """For the margin, a shorter stall rule changes no best move."""
    turns = recipe.train_stall_limit
    return replace(game, stall_limit=turns * game.n_seats // 2) if turns and game.reward == "margin" else game
