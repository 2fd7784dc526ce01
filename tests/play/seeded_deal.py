"""The deal of Memory that the tests of `play` all get."""

import throwdown_env as td
from throwdown_env.core.registry import resolve_game

SEED = 4


def deal_of(game):
    """The cells of each pair as people type them, and the starter, as `--seed SEED` deals them."""
    env, columns = td.make(game), resolve_game(game).n_cols
    env.reset(seed=SEED)
    deal, pairs = env._game.deal_of(env._state), {}
    for cell, pair in enumerate(deal["layout"]):
        pairs.setdefault(pair, []).append(f"{cell // columns + 1},{cell % columns + 1}")
    return list(pairs.values())
