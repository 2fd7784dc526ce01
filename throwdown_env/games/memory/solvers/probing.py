"""Probing makes an agent's exact table, by asking it about every position.

The table is the whole truth only if the chance of each option does not depend on where the cards lie or on their faces.
So the cards are laid at random. Unless the agent is known to read only positions, it is then *probed*: it is asked
again with the cards laid otherwise, and about positions from real play, and must answer alike. For an agent that fails,
there is only the estimate of `fitting.py`.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.memory.agents import Greedy
from throwdown_env.games.memory.cell_network import CellNetwork
from throwdown_env.games.memory.equivariant_network import EquivariantNetwork
from throwdown_env.games.memory.game import FOR_EVER, Memory
from throwdown_env.games.memory.kinds import cell_kinds
from throwdown_env.games.memory.solvers.limits import require_small_enough, require_small_enough_to_ask
from throwdown_env.games.memory.solvers.oracle import OptimalMemory
from throwdown_env.games.memory.solvers.positions import (
    N_CARDS_UP,
    NO_CARD,
    PAIR_UP,
    SINGLE_UP,
    columns_of,
    read_states,
)
from throwdown_env.games.memory.solvers.recursion import Responder
from throwdown_env.games.memory.solvers.tables import N_OPTIONS, AgentTable, Grid, sum_by_option
from throwdown_env.support.progress import report
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.support.shell import shell_words

_VIEW = {"recall": True, "history": False}
_OBSERVATION_ENTRIES_AT_ONCE = 2**20
_GAMES_PLAYED = 2048
_FLIPS_FOR_A_CARD = 6  # Real games are cut off after this many. By then, little but passes would be left to see.
_TOLERANCE = 1e-5  # for a float32 network that sums over the cells in another order
# Most of a game is played at the stall counts 0 and 1, so those usual positions are probed many times.
_N_USUAL_STALL_COUNTS = 2
_PROBES_OF_A_USUAL_POSITION = 32
_FEWEST_USUAL_PROBES = 2**13
_MOST_PROBES = 2**19  # of the usual positions, and as many of all positions


def is_greedy(player: Player) -> bool:
    return type(player.policy) is Greedy and player.policy.span == FOR_EVER


def _reads_only_positions(player: Player) -> bool:
    """Tell whether this is a built-in agent that reads at most the cells' kinds, the score and the stall count."""
    if type(player.policy) is UniformPolicy:
        return True
    goes_by_kinds = is_greedy(player) or type(player.policy) in (CellNetwork, OptimalMemory, Responder)
    return goes_by_kinds and player.observed.view_flags["recall"]


def treats_like_cells_alike(player: Player) -> bool:
    """Tell whether the agent does so by construction. Probes can disprove that of an agent, but never prove it."""
    return _reads_only_positions(player) or type(player.policy) is EquivariantNetwork


def ignores_stall(player: Player) -> bool:
    """Tell whether the agent is known to play alike at every stall count."""
    policy = player.policy
    if isinstance(policy, Responder):  # It has a plan for each stall count.
        return False
    if isinstance(policy, OptimalMemory) and policy.reward != "margin":  # With a lead, it may pass to end the game.
        return False
    # Of the agents that read only positions, no other goes by the stall count.
    return _reads_only_positions(player)


def _no_exact_figure(game: Memory, player: Player, reason: str) -> InputError:
    command = shell_words("throwdown", "exploit", game.name, player.name, "--estimate")
    return InputError(
        f"no exact figure exists for {player.name}: {reason}. For a lower bound on its exploitability, "
        f"pass estimate=True, or run: {command}"
    )


def require_table(game: Memory, player: Player) -> None:
    """Refuse a game that is too large, or an agent whose hidden state or view rules out a table."""
    require_small_enough(game)
    if _reads_only_positions(player):
        return
    reasons = []
    if player.is_stateful:
        reasons.append("it has a hidden state")
    view = player.observed.enlarging_flags
    if view != _VIEW:
        how = "reads the history" if view["history"] else "plays without recall"
        reasons.append(f"it {how}, in the view {view} and not {_VIEW}")
    if reasons:
        raise _no_exact_figure(game, player, ", and ".join(reasons))


def tabulate(game: Memory, player: Player) -> AgentTable:
    """Return the agent's table. Raise `InputError` if it turns out to tell like cells apart, or to hide randomness."""
    require_table(game, player)
    if not ignores_stall(player):
        require_small_enough_to_ask(game, player)
    interview = _Interview(game, player)
    questions = np.flatnonzero(interview.is_possible)
    answers = np.zeros((interview.is_possible.size, N_OPTIONS))
    batches = interview.in_batches(questions)

    needs_probes = not _reads_only_positions(player)
    probes = []
    if needs_probes:
        probes = interview.in_batches(interview.draw_probes(questions))
        # Most policies that have no table are refused here, at once.
        first_answers = interview.ask(probes[0], checks_determinism=True)
        interview.require_alike(probes[0], first_answers, interview.ask(probes[0]))

    activity = f"asking {player.name} about every position"
    n_batches = len(batches) + len(probes)
    for n_done, batch in enumerate(batches, 1):
        answers[batch] = interview.ask(batch)
        report(activity, n_done / n_batches)
    for n_done, batch in enumerate(probes, len(batches) + 1):
        interview.require_alike(batch, answers[batch], interview.ask(batch))
        report(activity, n_done / n_batches)
    if needs_probes:
        for n_flips, (batch, answers_in_play) in enumerate(interview.play()):
            report(f"checking {player.name} in real games", n_flips / (_FLIPS_FOR_A_CARD * game.n_cells))
            interview.require_alike(batch, answers[batch], answers_in_play)
    interview.require_unchanged()

    table = answers.reshape(*interview.shape, N_OPTIONS)
    return AgentTable(usual=table, after_new=table)  # Without a hidden state, the agent cannot tell the two apart.


class _Interview:
    """An interview asks one agent *questions*, which are flat indexes into an array of its `shape`.

    Attributes:
        shape: (number in the grid, stall count, `card_up`).
        is_possible: Which of those positions can occur.
    """

    def __init__(self, game: Memory, player: Player) -> None:
        self._game = game
        self._view = game.in_view(_VIEW)
        self._player = player
        self._queried = QueriedPlayer(player)
        self._generator = np.random.default_rng(0)
        self._grid = Grid(game.n_pairs)
        self._positions = self._grid.positions()
        n_stall_counts = 1 if ignores_stall(player) else game.stall_limit
        self.shape = (self._grid.size, n_stall_counts, N_CARDS_UP)
        bytes_for_a_question = 8 * (N_OPTIONS + 2)  # its answers, and its index in about two lists
        refuse_unless_fits(prod(self.shape) * bytes_for_a_question, f"the table of {player.name} in {game.name}")
        self.is_possible = self._find_possible()

    def _find_possible(self) -> np.ndarray:
        columns = columns_of(self._positions)
        n_known_faces = columns.singles + columns.known_pairs
        pairs_left = columns.unseen_pairs + n_known_faces
        is_possible = np.zeros(self.shape, bool)
        is_possible[..., NO_CARD] = pairs_left[:, None] > 0
        is_possible[..., SINGLE_UP] = columns.singles[:, None] > 0
        is_possible[..., PAIR_UP] = columns.known_pairs[:, None] > 0
        is_possible[n_known_faces < 2, 1:, :] = False  # Nobody can have passed, so no stall count but 0 occurs.
        return is_possible

    def in_batches(self, questions: np.ndarray) -> list[np.ndarray]:
        n_entries = len(questions) * self._view.layout.size
        return np.array_split(questions, 1 + n_entries // _OBSERVATION_ENTRIES_AT_ONCE)

    def draw_probes(self, questions: np.ndarray) -> np.ndarray:
        """Return the questions to ask again: the usual ones many times, and then a sample of all."""
        stalls = questions // N_CARDS_UP % self.shape[1]
        usual = questions[stalls < _N_USUAL_STALL_COUNTS]
        n_usual_probes = np.clip(_PROBES_OF_A_USUAL_POSITION * len(usual), _FEWEST_USUAL_PROBES, _MOST_PROBES)
        sample_of_all = self._generator.permutation(questions)[:_MOST_PROBES]
        usual_probes = np.resize(self._generator.permutation(usual), n_usual_probes)
        return np.concatenate([usual_probes, sample_of_all])

    def ask(self, questions: np.ndarray, checks_determinism: bool = False) -> np.ndarray:
        """Return the agent's probabilities (N, N_OPTIONS), with the cards laid at random.

        With `checks_determinism`, refuse a policy whose answers to the same observations differ. That takes repeated
        calls, so most questions go without.
        """
        numbers, stalls, cards_up = np.unravel_index(questions, self.shape)
        positions = self._positions[numbers]
        columns = columns_of(positions)
        columns.stall[:] = stalls
        columns.card_up[:] = cards_up
        observations, masks = _lay_out(self._view, positions, self._generator)
        if checks_determinism:
            probabilities, _ = self._queried.ask(observations, masks, None)
        else:
            probabilities = self._player.probabilities(observations, masks)
        return sum_by_option(probabilities, positions, cell_kinds(self._view.offsets, observations))

    def play(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the questions that come up in real games, and the agent's answers, a flip at a time.

        The agent plays itself, but in every second game `greedy` makes the moves of seat 1.
        """
        view = self._view
        batch = BatchState(view, _GAMES_PLAYED)
        batch.seed(0)
        batch.deal(batch.all_games)
        greedy = Greedy(view)
        rewards = np.zeros((_GAMES_PLAYED, 2))
        streams = batch.streams.copy()
        for _ in range(_FLIPS_FOR_A_CARD * view.n_cells):
            games = np.flatnonzero(~batch.over)
            if len(games) == 0:
                return
            observations = batch.observe(view, games)
            masks = batch.masks[games]
            probabilities = self._player.probabilities(observations, masks)
            positions, kinds = read_states(view, batch.states[games])
            columns = columns_of(positions)
            numbers = self._grid.numbers(positions)
            questions = np.ravel_multi_index((numbers, columns.stall, columns.card_up), self.shape)
            yield questions, sum_by_option(probabilities, positions, kinds)

            is_greedys = (games % 2 == 1) & (batch.movers[games] == 1)
            probabilities[is_greedys] = greedy.probabilities(observations[is_greedys], masks[is_greedys])
            actions = np.empty(len(games), np.int64)
            sampling.draw_weighted(probabilities, streams, games, actions)
            batch.move(games, actions, rewards)

    def require_alike(self, questions: np.ndarray, expected: np.ndarray, answers: np.ndarray) -> None:
        """Refuse the agent if its answers to these questions differ from those that it gave with other layouts."""
        differences = abs(answers - expected).max(1)
        if differences.max() > _TOLERANCE:
            # The cause may be hidden randomness instead. These two calls are made only to raise in that case.
            self.ask(questions[differences > _TOLERANCE], checks_determinism=True)
            self.require_unchanged()
            reason = (
                "it does not treat like cells alike. With the cells and faces permuted, its chance of turning one "
                f"kind of card changed by {differences.max():.2g}"
            )
            raise _no_exact_figure(self._game, self._player, reason)

    def require_unchanged(self) -> None:
        """Refuse a policy whose answers have changed since it was first asked."""
        self._queried.finish()


def _shuffled_rows(n_rows: int, length: int, generator: np.random.Generator) -> np.ndarray:
    """Return a permutation of `range(length)` in each row."""
    return generator.permuted(np.tile(np.arange(length), (n_rows, 1)), axis=1)


def _lay_out(game: Memory, positions: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return observations and masks for these positions, with the cells and the faces in random order."""
    n_rows = len(positions)
    columns = columns_of(positions)
    # The cards 2i and 2i + 1 are pair i. The unseen pairs come first, then the singles, known pairs and taken ones.
    first_single = columns.unseen_pairs[:, None]
    first_known_pair = first_single + columns.singles[:, None]
    first_taken_pair = first_known_pair + columns.known_pairs[:, None]
    cards = _shuffled_rows(n_rows, game.n_cells, generator)
    pairs = cards >> 1
    faces = np.take_along_axis(_shuffled_rows(n_rows, game.n_pairs, generator), pairs, 1)
    is_shown = pairs >= np.where(cards & 1, first_known_pair, first_single)  # Of a single, the even card is known.

    card_up = columns.card_up[:, None]
    index_of_pair_up = np.where(card_up == PAIR_UP, first_known_pair, first_single)
    movers_points = columns.points[:, None]
    others_points = game.n_pairs - first_taken_pair - movers_points

    observations = np.zeros((n_rows, game.layout.size), np.uint8)
    parts = game.layout.split(observations)
    np.put_along_axis(parts["faces"], faces[..., None], is_shown[..., None], axis=2)
    parts["taken"][:] = pairs >= first_taken_pair
    parts["face_up"][:] = (cards == 2 * index_of_pair_up) & (card_up != NO_CARD)
    np.put_along_axis(parts["points"], np.stack([movers_points, others_points], 1), 1, axis=2)
    parts["to_move"][:, 0] = 1
    parts["stall"][:] = (columns.stall[:, None] >> np.arange(game.stall_bits)) & 1
    masks = (1 - parts["taken"] - parts["face_up"]).astype(np.int8)
    return observations, masks
