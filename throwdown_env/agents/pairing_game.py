"""One whole pairing game between two pickers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.lookup import NamedPolicy, is_picker, name_of
from throwdown_env.agents.own_picker import PickerPolicy
from throwdown_env.agents.pickers import picker_first, picker_random
from throwdown_env.agents.player import Player
from throwdown_env.engine.opponents import play_out
from throwdown_env.engine.seeds import Purpose, streams
from throwdown_env.engine.table import Table
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.presets import resolve_game


def pairing_game(
    a: Iterable[float],
    b: Iterable[float],
    strata: Any = picker_first,
    stratb: Any = picker_first,
    seed: int | None = None,
) -> tuple[int, int]:
    """Play hand `a`, which opens, against hand `b`. Returns the pairings that each has won.

    `strata` and `stratb` are pickers, or any other agents. `seed` fixes their random choices.
    """
    game = resolve_game("pairing", hands=(a, b))
    assert isinstance(game, Pairing) and game.hands
    players = []
    for seat, agent in enumerate((strata, stratb)):
        if is_picker(agent) and agent is not picker_random:
            policy = PickerPolicy(game, agent, name_of(agent), opening=game.hands[1])
            player = Player(NamedPolicy(name_of(agent), policy), game)
        else:
            player = make_player(agent, game)
        player.stream = streams(seed, 1, Purpose.AGENTS, seat)
        player.sit(2)
        players.append(player)
    table = Table(game, 1)
    table.deal(table.all_games)
    play_out(table, players, np.array([[0, 1]]), table.all_games, np.zeros((1, 2)))
    wins_a, wins_b = table.points[0].tolist()
    return wins_a, wins_b
