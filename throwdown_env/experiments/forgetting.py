"""This finds where an agent forgets: its chance of taking a known match, by how long ago it saw the matching card."""

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.engine.batch import Batch
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.experiments.suites import SEED, Task

_N_BINS = 8  # of ages: 1 and 2, 3 and 4, 5 to 8, and so on. Older ones are left out.
_FEWEST_CASES = 30
_NO_FACE = -1


class _SeenCards:
    """This is a perfect memory of many games. Its methods take the games to look at, and the cell flipped in each."""

    def __init__(self, game: Game, n_games: int) -> None:
        self._layout = game.layout
        self._faces = np.full((n_games, game.n_actions), _NO_FACE)
        self._last_seen = np.zeros((n_games, game.n_actions), np.int64)  # the number of that flip

    def note(self, observations: np.ndarray, games: np.ndarray, cells: np.ndarray, flip: int) -> None:
        """Remember the faces that this flip has shown."""
        one_hot_faces = self._layout.part(observations, "faces")[games, cells]
        self._faces[games, cells] = np.where(one_hot_faces.any(1), one_hot_faces.argmax(1), _NO_FACE)
        self._last_seen[games, cells] = flip

    def has_same_face(self, games: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Given the flipped cell of each of N games, mark in (N, all cells) those that were seen to have its face."""
        flipped_faces = self._faces[games, cells]
        return self._faces[games] == flipped_faces[:, None]

    def ages(self, games: np.ndarray, flip: int) -> np.ndarray:
        """Return for each game and cell how many flips before this one it was last seen."""
        return flip - self._last_seen[games]


class _Histogram:
    """This sums the cases of a known match in bins of its age."""

    def __init__(self) -> None:
        self._counts = np.zeros(_N_BINS)
        self._sums_of_ages = np.zeros(_N_BINS)
        self._sums_of_chances = np.zeros(_N_BINS)

    def add(self, ages: np.ndarray, chances: np.ndarray) -> None:
        bins = np.ceil(np.log2(np.maximum(ages, 2))).astype(int) - 1
        self._counts += np.bincount(bins, minlength=_N_BINS)[:_N_BINS]
        self._sums_of_ages += np.bincount(bins, ages, _N_BINS)[:_N_BINS]
        self._sums_of_chances += np.bincount(bins, chances, _N_BINS)[:_N_BINS]

    def means(self) -> dict[str, list[float]]:
        has_enough = self._counts >= _FEWEST_CASES
        mean_ages = self._sums_of_ages[has_enough] / self._counts[has_enough]
        mean_chances = self._sums_of_chances[has_enough] / self._counts[has_enough]
        return {"flips": mean_ages.round(2).tolist(), "chance": mean_chances.round(4).tolist()}


def _draw_actions(probabilities: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Draw an action from each row, by a race of exponential clocks."""
    return (probabilities / generator.exponential(size=probabilities.shape)).argmax(1)


def forgetting(task: Task, agent: AgentLike) -> dict[str, list[float]]:
    """Play the task's games, and return the agent's curve of forgetting.

    Returns:
        For each bin with enough cases: the mean count of `flips` since the matching card was seen, and the mean
        `chance` of taking it.
    """
    game = resolve_game(task.game)
    n_games = task.games or 1
    player = make_player(agent, game)
    batch = Batch(game, n_games, SEED, illegal_action="raise")
    games = np.arange(n_games)  # those that are not over
    player.start(n_games)
    player.draw_members(games, streams(SEED, n_games, Purpose.AGENTS), games)
    generator = np.random.default_rng(0)
    seen = _SeenCards(game, n_games)
    histogram = _Histogram()

    actions = np.zeros(n_games, np.int64)
    most_flips = 2**_N_BINS + 4 * game.n_actions  # Good play takes less, and poor play has time to fill the last bin.
    for flip in range(1, most_flips + 1):
        observations = batch.observe(**player.view)["observation"][games]
        masks = batch.action_mask[games]
        probabilities = player.probabilities(observations, masks, games)
        is_card_up = flip % 2 == 0  # Every turn has two flips.
        if is_card_up:
            is_known_match = seen.has_same_face(games, actions[games]) & (masks != 0)
            histogram.add(seen.ages(games, flip)[is_known_match], probabilities[is_known_match])

        actions = batch.action_mask.argmax(1)  # The batch deals a finished game anew, and needs a legal action for it.
        actions[games] = _draw_actions(probabilities, generator)
        _, has_ended = batch.step(actions)
        games = games[~has_ended[games]]
        if len(games) == 0:
            break
        seen.note(batch.observation, games, actions[games], flip)  # in the game's own view, not the player's
    return histogram.means()
