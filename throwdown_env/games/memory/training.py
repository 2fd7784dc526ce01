"""These recipes train Memory's networks, which `networks.py` lists."""

from dataclasses import replace

from throwdown_env.core.recipe import MEMORYLESS, OTHER_NETWORKS, Recipe
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.memory.cell_network import require_board_view
from throwdown_env.games.memory.game import Memory

# These limits count the entries of observations.
_MOST_ENTRIES_IN_A_ROLLOUT = 2**26
_MOST_ENTRIES_OBSERVED = 2**31  # by all seats in a rollout

_MOST_CELLS_AT_A_HIGH_RATE = 8
_RECURRENT_NETWORKS = ("board", "attention", "lstm")

# The critic of Memory can be nearly exact, so advantages are one-step TD errors.
_MEMORY = Recipe(
    "memory",
    steps=4_000_000,
    hidden=(32, 32),  # the actor's layers
    critic=(64, 32),
    n_games=1024,
    rollout_steps=32,
    batch_size=2048,
    learning_rate=(1e-2, 2e-4),
    entropy=(0.1, 0.005),
    gae_lambda=0.0,
    train_stall_limit=4,  # Against an opponent that passes, most steps would otherwise be passes.
)
_BOARD_SOLO = Recipe(
    "board-solo",
    recurrent=True,
    network="board",
    steps=800_000,
    hidden=(16, 64),  # a cell's embedding, and the heads' layers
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
    _BOARD_SOLO,
    name="board",
    steps=16_000_000,
    n_games=512,
    batch_size=2048,
    entropy=(0.5, 0.06),
    gamma=1.0,
    gae_lambda=0.0,
)
_BOARD_SELF_PLAY = replace(_BOARD_AGAINST_OTHERS, name="board-self-play", entropy=(0.4, 0.02), train_stall_limit=2)
_SOLO = replace(
    _MEMORY, name="memory-solo", steps=600_000, n_games=256, batch_size=1024, gae_lambda=0.6, train_stall_limit=None
)
_SELF_PLAY = replace(_MEMORY, name="memory-self-play", steps=8_000_000, train_stall_limit=2)
_MANY_SEATS = replace(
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
    hidden=(8, 64, 64),  # a cell's embedding, and then the actor's layers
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
    hidden=(64, 128),  # the recurrent layer, and the heads' layers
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


def recipe_for(game: Memory, self_play: bool, network: str | None) -> Recipe:
    """Return the recipe for this game, way of training and network. Without recall, the default is `board`."""
    default = MEMORYLESS if game.recall else "board"
    known = [*_RECURRENT_NETWORKS, _EQUIVARIANT.network, MEMORYLESS]
    network = known_name(network or default, known, "network", OTHER_NETWORKS)
    if network in _RECURRENT_NETWORKS:
        return _recurrent_recipe(game, self_play, network)
    return _feed_forward_recipe(game, self_play, network)


def _feed_forward_recipe(game: Memory, self_play: bool, network: str) -> Recipe:
    require_board_view(game, network)
    if game.n_seats == 1:
        recipe = _SOLO
    elif game.n_seats > 2:
        recipe = _MANY_SEATS
    elif self_play:
        recipe = _SELF_PLAY
    else:
        recipe = _MEMORY

    if network == MEMORYLESS:
        return _cut_down(recipe, _MOST_ENTRIES_OBSERVED / (game.layout.size * game.n_seats))
    equivariant = replace(_EQUIVARIANT, train_stall_limit=recipe.train_stall_limit, gae_lambda=recipe.gae_lambda)
    return _cut_down(equivariant, _MOST_ENTRIES_IN_A_ROLLOUT / game.layout.size)


def _recurrent_recipe(game: Memory, self_play: bool, network: str) -> Recipe:
    if game.recall:
        raise InputError(f"the network {network} is for Memory with recall=false, not for {game.name}")
    if network == "board":
        return _board_recipe(game, self_play)

    recipe = _LSTM if network == "lstm" else _ATTENTION
    if game.n_cells > _MOST_CELLS_AT_A_HIGH_RATE:
        # On a larger board the weak gradient is lost in the noise, which then drives the policy below random play.
        recipe = replace(recipe, learning_rate=(3e-3, 3e-4), entropy=(0.01, 0.01), epochs=1, batch_size=2048)
    return _cut_down(recipe, _MOST_ENTRIES_IN_A_ROLLOUT / game.layout.size)


def _board_recipe(game: Memory, self_play: bool) -> Recipe:
    if game.n_seats == 1:
        recipe = _BOARD_SOLO
    elif self_play:
        recipe = _BOARD_SELF_PLAY
    else:
        recipe = _BOARD_AGAINST_OTHERS
    # In every view, the hidden state of `board` is as large as a view of the whole board.
    return _cut_down(recipe, _MOST_ENTRIES_IN_A_ROLLOUT / game.board_view.layout.size)


def _cut_down(recipe: Recipe, most_steps: float) -> Recipe:
    """Halve the games and the minibatch until a rollout has at most `most_steps`.

    Observations grow with the square of the board, so the largest boards get fewer games at once.
    """
    while recipe.n_games > 1 and recipe.n_games * recipe.rollout_steps > most_steps:
        recipe = replace(recipe, n_games=recipe.n_games // 2, batch_size=recipe.batch_size // 2)
    return recipe


def training_game(game: Memory, recipe: Recipe) -> Memory:
    """Return the game with the recipe's stall limit if that is shorter. It is given for two seats, and scaled.

    A game with the reward `win` keeps its own limit, since there the limit can change the best move.
    """
    turns_for_two_seats = recipe.train_stall_limit
    if not turns_for_two_seats or game.reward != "margin":
        return game
    recipes_limit = turns_for_two_seats * game.n_seats // 2
    return replace(game, stall_limit=min(recipes_limit, game.stall_limit))
