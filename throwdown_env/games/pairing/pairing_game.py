"""One whole pairing game between two pickers."""

from collections.abc import Iterable
from typing import Any

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.lookup import NamedPolicy, is_picker, name_of
from throwdown_env.agents.player import Player
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.own_picker import PickerPolicy
from throwdown_env.games.pairing.pickers import picker_first, picker_random


def pairing_game(
    a: Iterable[float],
    b: Iterable[float],
    strata: Any = picker_first,
    stratb: Any = picker_first,
    seed: int | None = None,
) -> tuple[int, int]:
    """Play one whole pairing game with given hands, both open.

    Args:
        a: The pieces of the player who opens: 1 to 64 finite numbers.
        b: Those of the other player, as many.
        strata: The strategy of `a`: a picker, or any other AGENT.
        stratb: The strategy of `b`.
        seed: Fixes the random choices of built-in agents and policies. `None` draws one.

    Returns:
        How many pairings `a` and `b` have won. A tie counts for neither.

    Raises:
        InputError: The hands cannot be used, or a strategy fails or returns an illegal move.
    """
    game = resolve_game("pairing", hands=(a, b))
    assert isinstance(game, Pairing) and game.hands
    players = []
    for agent in (strata, stratb):
        if is_picker(agent) and agent is not picker_random:
            policy = PickerPolicy(game, agent, name_of(agent), opening=game.hands[1])
            players.append(Player(NamedPolicy(name_of(agent), policy), game))
        else:
            players.append(make_player(agent, game))
    seating = Seating(batch := BatchState(game, 1), players)
    seating.seed(seed)
    seating.deal(batch.all_games, occupants=[0, 1])
    wins_a, wins_b = batch.points[0].tolist()
    return wins_a, wins_b
