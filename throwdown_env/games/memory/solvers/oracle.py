"""What every legal move is worth against perfect play, the bad ones too."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNSEEN, cell_kinds
from throwdown_env.games.memory.solvers.induction import solve_memory


class FlipValues:
    """The return still to come in Memory, for the seat to move. It does not count on a stall that is under way.

    A position is `u` wholly unseen pairs, `k` known singles, `p` known pairs and the mover's lead.
    The counts include a card that is face up.
    """

    def __init__(self, game: Memory) -> None:
        self._table = solve_memory(game, keep_layers=True)
        self._is_solo = game.n_players == 1
        self._worth_of_a_pair = int(self._is_solo or game.reward == "margin")

    def _turn(self, u: int, k: int, p: int, lead: int) -> float:
        """Perfect play takes the known pairs first."""
        values = self._table.layers[2 * u + k]
        return p * self._worth_of_a_pair + float(values[u, self._table.scoring.column(lead + p)])

    def taking(self, u: int, k: int, p: int, lead: int) -> float:
        """Of a pair that the counts already leave out."""
        return self._worth_of_a_pair + self._turn(u, k, p, lead + 1)

    def missing(self, u: int, k: int, p: int, lead: int) -> float:
        return self._turn(u, k, p, lead) - 1 if self._is_solo else -self._turn(u, k, p, -lead)

    def second_unseen(self, u: int, k: int, p: int, lead: int, match_is_known: bool) -> float:
        matching = 0 if match_is_known else 1
        total = matching and self.taking(u, k - 1, p, lead)
        if k > matching:
            total += (k - matching) * self.missing(u, k - 1, p + 1, lead)
        if u:
            total += 2 * u * self.missing(u - 1, k + 1, p, lead)
        return total / (2 * u + k)

    def best_second(self, u: int, k: int, p: int, lead: int, match_is_known: bool) -> float:
        options = [self.taking(u, k, p - 1, lead)] if match_is_known else []
        if k + 2 * p > 1 + match_is_known:
            options.append(self.missing(u, k, p, lead))
        if u or k:
            options.append(self.second_unseen(u, k, p, lead, match_is_known))
        return max(options)

    def first_unseen(self, u: int, k: int, p: int, lead: int) -> float:
        on_match = k and k * self.best_second(u, k - 1, p + 1, lead, True)
        on_new = u and 2 * u * self.best_second(u - 1, k + 1, p, lead, False)
        return (on_match + on_new) / (2 * u + k)


class MemoryOracle:
    tolerance = 1e-9

    def __init__(self, game: Memory) -> None:
        self._game, self._values = game.in_view({"recall": True}), FlipValues(game)
        in_company = "{} pair{} of margin" if game.reward == "margin" else "{} of expected return"
        self.unit = "{} turn{}" if game.n_players == 1 else in_company

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        observations = np.array([self._game.observation(row, row[MOVER]) for row in rows])
        kinds = cell_kinds(self._game.offsets, observations)
        values = [self._by_kind(each, kind)[kind] for each, kind in zip(observations, kinds, strict=True)]
        return np.where(masks, values, np.nan)

    hint_values = values

    def _by_kind(self, observation: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        flips, parts = self._values, self._game.layout.split(observation)
        unseen, singles, paired, matches = np.bincount(kinds, minlength=N_KINDS)[:N_KINDS].tolist()
        is_up, points = int(parts["face_up"].any()), parts["points"].argmax(1).tolist()
        k, p, lead = singles + is_up - matches, paired // 2 + matches, points[0] - points[-1]
        position = u, *_ = (unseen - k) // 2, k, p, lead
        values = np.zeros(N_KINDS + 1)
        if is_up:
            values[UNSEEN] = unseen and flips.second_unseen(*position, bool(matches))
            values[[SINGLE, IN_KNOWN_PAIR]] = flips.missing(*position)
            values[MATCH] = matches and flips.taking(u, k, p - 1, lead)
        else:
            values[UNSEEN] = unseen and flips.first_unseen(*position)
            values[SINGLE] = singles and flips.best_second(*position, False)
            values[IN_KNOWN_PAIR] = paired and flips.best_second(*position, True)
        return values
