"""Where an agent forgets: its chance of taking a known match, by how long ago it saw the matching card."""

from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.batch import Batch
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.registry import resolve_game
from throwdown_env.experiments.suites import SEED, Task

_N_BINS = 8  # of ages: 1 and 2, 3 and 4, 5 to 8, and so on. Older ones are left out.
_FEWEST_CASES = 30


def forgetting(task: Task, agent: Any) -> dict[str, list[float]]:
    """For each bin with enough cases: the mean count of `flips` since that card was seen, and the mean `chance`."""
    game, n_games = resolve_game(task.game), task.games or 1
    player, batch = make_player(agent, game), Batch(game, n_games, SEED, "raise")
    player.start(n_games)
    generator, games, actions = np.random.default_rng(0), np.arange(n_games), np.zeros(n_games, np.int64)
    player.draw_members(games, streams(SEED, n_games, Purpose.AGENTS), games)
    faces, seen_at = np.full((n_games, game.n_actions), -1), np.zeros((n_games, game.n_actions), np.int64)
    sums = np.zeros((3, _N_BINS))
    for flip in range(2**_N_BINS + 4 * game.n_actions):
        masks = batch.action_mask[games]
        chances = player.probabilities(batch.observe(**player.view)["observation"][games], masks, games)
        if flip % 2:  # A card is up, and the other of its face may have been seen.
            rows, cells = np.nonzero((faces[games] == faces[games, actions[games], None]) & (masks != 0))
            ages = flip + 1 - seen_at[games[rows], cells]
            bins = np.ceil(np.log2(np.maximum(ages, 2))).astype(int) - 1
            for total, weights in zip(sums, (np.ones(len(ages)), ages, chances[rows, cells]), strict=True):
                total += np.bincount(bins, weights, _N_BINS)[:_N_BINS]
        actions = batch.action_mask.argmax(1)
        actions[games] = (chances / generator.exponential(size=chances.shape)).argmax(1)
        games = games[~batch.step(actions)[1][games]]
        if not len(games):
            break
        shown = game.layout.part(batch.observation, "faces")[games, actions[games]]
        faces[games, actions[games]] = np.where(shown.any(1), shown.argmax(1), -1)
        seen_at[games, actions[games]] = flip + 1
    counts, ages, chances = sums[:, sums[0] >= _FEWEST_CASES]
    return {"flips": (ages / counts).round(2).tolist(), "chance": (chances / counts).round(4).tolist()}
