"""An agent's table, from asking it about every position.

The table is the whole truth only if the chance of each option does not depend on where the cards lie or on their faces.
So the cards are laid at random, and any policy that is not such by construction is asked again with others, and about
positions from real play.
"""

import shlex
from collections.abc import Iterator
from math import prod

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.kernels import sampling
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.memory.agents import FOR_EVER, Greedy, cell_kinds
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.networks import CellNetwork, EquivariantNetwork
from throwdown_env.games.memory.solvers.oracle import OptimalMemory
from throwdown_env.games.memory.solvers.positions import (
    MATCH_KNOWN,
    NO_CARD,
    SINGLE_UP,
    columns,
    read_rows,
)
from throwdown_env.games.memory.solvers.recursion import N_OPTIONS, AgentTable, Grid, Responder, by_option, options_of
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.support.progress import report

_VIEW = {"recall": True, "history": False}
_ENTRIES_AT_ONCE = 2**20
_GAMES_PLAYED, _FLIPS_FOR_A_CARD = 2048, 6  # Games that last longer only pass.
_TOLERANCE = 1e-5  # for a float32 network that sums over the cells in another order
_MOST_PROBES = 2**19  # of each of the two sorts
# Most of a game is played at the stall counts 0 and 1, so those positions are probed many times.
_PROBES_OF_USUAL_POSITIONS, _FEWEST_PROBES = 32, 2**13


def is_greedy(player: Player) -> bool:
    return type(player.policy) is Greedy and player.policy.span == FOR_EVER


def _is_known_to_fit(player: Player) -> bool:
    """Built-in agents that read only the kinds of the cells, the score and the stall count."""
    by_kinds = is_greedy(player) or type(player.policy) in (CellNetwork, OptimalMemory, Responder)
    return type(player.policy) is UniformPolicy or (by_kinds and player.observed.view_flags["recall"])


def assumption(game: Memory, player: Player) -> str | None:
    """What the best response's value rests on, unless that holds by construction."""
    if _is_known_to_fit(player) or type(player.policy) is EquivariantNetwork:
        return None
    return "it treats like cells alike everywhere, as it did in all sampled layouts and games"


def ignores_stall(player: Player) -> bool:
    policy = player.policy
    may_read_it = isinstance(policy, Responder) or (isinstance(policy, OptimalMemory) and policy.reward != "margin")
    return _is_known_to_fit(player) and not may_read_it


def _no_exact_figure(game: Memory, player: Player, reason: str) -> InputError:
    command = shlex.join(["throwdown", "exploit", game.name, player.name, "--estimate"])
    return InputError(
        f"no exact figure exists for {player.name}: {reason}. For a lower bound on its exploitability, "
        f"pass estimate=True, or run: {command}"
    )


def require_table(game: Memory, player: Player) -> None:
    """Refuse what can be told without asking the agent."""
    if _is_known_to_fit(player):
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


def _lay_out(game: Memory, positions: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Observations and masks for these positions, with the cells and the faces in random order."""
    n_rows, n_pairs = len(positions), game.n_pairs
    u, k, p, own, stall, up = positions.T[:6, :, None]
    # The cards 2i and 2i + 1 are pair i. The unseen pairs come first, then the singles, known pairs and taken ones.
    cards = rng.permuted(np.tile(np.arange(game.n_cells), (n_rows, 1)), axis=1)
    pairs = cards >> 1
    faces = np.take_along_axis(rng.permuted(np.tile(np.arange(n_pairs), (n_rows, 1)), axis=1), pairs, 1)
    observations = np.zeros((n_rows, game.layout.size), np.uint8)
    parts = game.layout.split(observations)
    is_shown = pairs >= u + k * (cards & 1)
    np.put_along_axis(parts["faces"], faces[..., None], is_shown[..., None], 2)
    parts["taken"][:] = pairs >= u + k + p
    parts["face_up"][:] = (cards == 2 * (u + k * (up == MATCH_KNOWN))) & (up != NO_CARD)
    np.put_along_axis(parts["points"], np.stack([own, n_pairs - u - k - p - own], 1), 1, 2)
    parts["to_move"][:, 0] = 1
    parts["stall"][:] = stall >> np.arange(game.stall_bits) & 1
    return observations, (1 - parts["taken"] - parts["face_up"]).astype(np.int8)


class _PositionQueries:
    """Entries are flat indexes into (position, stall count, `up`)."""

    def __init__(self, game: Memory, player: Player) -> None:
        self._game, self._player = game.in_view(_VIEW), player
        self._queried, self._rng = QueriedPlayer(player), np.random.default_rng(0)
        self._counts = counts = Grid(game.n_pairs).counts()
        self.shape = (len(counts), 1 if ignores_stall(player) else game.stall_limit, N_OPTIONS)
        refuse_unless_fits(prod(self.shape) * 8 * (N_OPTIONS + 2), f"the table of {player.name} in {game.name}")
        self.is_possible = np.zeros(self.shape, bool)
        u, k, p, _ = counts.T
        for up, count in ((NO_CARD, u + k + p), (SINGLE_UP, k), (MATCH_KNOWN, p)):
            self.is_possible[..., up] = count[:, None] > 0
        self.is_possible[k + p < 2, 1:] = False  # Nobody can have passed.

    def in_batches(self, entries: np.ndarray) -> list[np.ndarray]:
        return np.array_split(entries, 1 + len(entries) * self._game.layout.size // _ENTRIES_AT_ONCE)

    def probes(self, entries: np.ndarray) -> np.ndarray:
        usual = entries[entries // N_OPTIONS % self.shape[1] < 2]
        n_usual = np.clip(_PROBES_OF_USUAL_POSITIONS * len(usual), _FEWEST_PROBES, _MOST_PROBES)
        anywhere = self._rng.permutation(entries)[:_MOST_PROBES]
        return np.concatenate([np.resize(self._rng.permutation(usual), n_usual), anywhere])

    def ask(self, entries: np.ndarray, repeats: bool = False) -> np.ndarray:
        """With `repeats`, a policy whose answers to the same observations differ is refused."""
        index, stall, up = np.unravel_index(entries, self.shape)
        positions = np.column_stack([self._counts[index], stall, up])
        observations, masks = _lay_out(self._game, positions, self._rng)
        if repeats:
            probabilities, _ = self._queried.ask(observations, masks, None)
        else:
            probabilities = self._player.probabilities(observations, masks)
        return by_option(probabilities, options_of(positions, cell_kinds(self._game.offsets, observations)))

    def play(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Entries and answers from games against itself, and in every second one against `greedy`."""
        game, batch = self._game, BatchState(self._game, _GAMES_PLAYED)
        batch.seed(0)
        batch.deal(batch.all_games)
        greedy, rewards, draws = Greedy(game), np.zeros((_GAMES_PLAYED, 2)), batch.streams.copy()
        for _ in range(_FLIPS_FOR_A_CARD * game.n_cells):
            if not len(games := np.flatnonzero(~batch.over)):
                return
            observations, masks = batch.observe(game, games), batch.masks[games]
            probabilities = self._player.probabilities(observations, masks)
            positions, kinds = read_rows(game, batch.states[games])
            where = Grid(game.n_pairs).index(positions), columns(positions).stall, columns(positions).up
            yield np.ravel_multi_index(where, self.shape), by_option(probabilities, options_of(positions, kinds))
            is_greedys = (games & batch.movers[games] & 1).astype(bool)
            probabilities[is_greedys] = greedy.probabilities(observations[is_greedys], masks[is_greedys])
            sampling.draw_weighted(probabilities, draws, games, actions := np.empty(len(games), np.int64))
            batch.move(games, actions, rewards)

    def finish(self) -> None:
        self._queried.finish()


def tabulate(game: Memory, player: Player) -> AgentTable:
    """Raises `InputError` if the agent turns out to tell like cells apart, or to hide randomness."""
    asking = _PositionQueries(game, player)
    entries, needs_probes = np.flatnonzero(asking.is_possible), not _is_known_to_fit(player)
    table = np.zeros((asking.is_possible.size, N_OPTIONS))

    def probe(batch: np.ndarray, expected: np.ndarray, answers: np.ndarray | None = None) -> None:
        differences = abs((asking.ask(batch) if answers is None else answers) - expected).max(1)
        if differences.max() > _TOLERANCE:
            asking.ask(batch[differences > _TOLERANCE], repeats=True)  # It may be randomness instead.
            asking.finish()
            raise _no_exact_figure(
                game,
                player,
                f"it does not treat like cells alike. With the cells and faces permuted, its chance of turning one "
                f"kind of card changed by {differences.max():.2g}",
            )

    probes = asking.in_batches(asking.probes(entries)) if needs_probes else []
    for batch in probes[:1]:  # Most policies that do not fit are refused here, at once.
        probe(batch, asking.ask(batch, repeats=True))
    batches = asking.in_batches(entries)
    for done, batch in enumerate(batches + probes):
        if done < len(batches):
            table[batch] = asking.ask(batch)
        else:
            probe(batch, table[batch])
        report(f"asking {player.name} about every position", (done + 1) / (len(batches) + len(probes)))
    for flip, (batch, answers) in enumerate(asking.play() if needs_probes else ()):
        report(f"checking {player.name} in real games", flip / (_FLIPS_FOR_A_CARD * game.n_cells))
        probe(batch, table[batch], answers)
    asking.finish()
    whatever_came_first = table.reshape(*asking.shape, N_OPTIONS)
    return AgentTable(whatever_came_first, whatever_came_first)
