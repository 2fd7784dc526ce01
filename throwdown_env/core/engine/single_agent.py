"""The engine of the single-agent environments: one learner in each of many games."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from throwdown_env.core.engine.actions import ActionCheck, many_actions
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Player, Seating
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.game import Arrangement, Game
from throwdown_env.errors import NO_GAME, InputError, OrderError
from throwdown_env.support.copying import OwnsArrays


class SingleAgentBatch(OwnsArrays):
    """The environment decides when a finished game is dealt again.

    The default `bytes_per_entry` covers float32 observations, the final ones, and the opponents' own.
    """

    def __init__(
        self,
        game: Game,
        n_games: int,
        opponents: Sequence[Player],
        seat: Any,
        illegal_action: str,
        bytes_per_entry: int = 10,
    ) -> None:
        self.game, self._action_check = game, ActionCheck(illegal_action)
        self.batch = BatchState(game, n_games, bytes_per_entry)
        self.seating, self.n_games = Seating(self.batch, opponents, seat), self.batch.n_games
        self.is_seeded = self._in_transaction = False
        self.illegal_moves = np.zeros(self.n_games, np.int64)

    def require_reset(self) -> None:
        if not self.is_seeded:
            raise OrderError(NO_GAME)

    def reset(self, seed: Any, arrangement: Arrangement | None = None, games: np.ndarray | None = None) -> None:
        """Deal `games`, by default all. `seed` is one for all, or a list with one for each game.

        Without a seed the streams go on, or start at random the first time.
        """
        if games is not None:
            self.require_reset()
        seed, own_seeds = self._checked_seeds(seed, games)
        games = self.batch.all_games if games is None else games
        with self.batch.lock:
            if seed is not None or not self.is_seeded:
                self.seating.seed(seed)
                self._action_check.seed(seed)
            for game in games.tolist() if own_seeds else ():
                if (own := own_seeds[game]) is not None:
                    self.seating.seed_one(game, own)
                    self._action_check.seed(own)
            self.is_seeded = False  # If an opponent fails, no learner may move in its place.
            self.deal(games, arrangement)
            self.is_seeded = True

    def _checked_seeds(self, seed: Any, games: np.ndarray | None) -> tuple[int | None, Sequence[int | None]]:
        """The seed for all games, or else one for each."""
        if not isinstance(seed, list | tuple) and not np.ndim(seed):
            first = checked_seed(seed)
            return (first, ()) if first is None or games is None else (None, range(first, first + self.n_games))
        if len(seed) != self.n_games:
            raise InputError(f"a list of seeds must have one for each of the {self.n_games} games, not {len(seed)}")
        return None, [checked_seed(each) for each in seed]

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        self.illegal_moves[games] = 0
        self.seating.deal(games, arrangement)

    def step(self, actions: Any, skipped: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The learner's move and the replies. Returns its rewards since its last step, and which games are over.

        A game that is `skipped` or already over ignores its action: it may have ended before the learner's first move.
        """
        self.require_reset()
        batch, seating = self.batch, self.seating
        actions = many_actions(actions, self.n_games, self.game.n_actions)
        with self.transaction():
            idle = batch.over if skipped is None else batch.over | skipped
            actions, replaced = self._action_check.approve(batch, actions, idle if idle.any() else None)
            if replaced is not None:
                self.illegal_moves[replaced] += 1
            games = np.flatnonzero(~idle)
            seating.move(games, actions[games])
            rewards = seating.rewards[batch.all_games, seating.seats]
            seating.rewards[:] = 0
            return rewards, batch.over

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other threads out. If a user's opponent fails after the learner has moved, take the move back."""
        with self.batch.lock:
            can_fail = self.is_seeded and any(player.runs_user_code for player in self.seating.players)
            if self._in_transaction or not can_fail:
                yield
                return
            restore = self.seating.snapshot(self._action_check.stream, self.illegal_moves)
            self._in_transaction = True
            try:
                yield
            except BaseException:
                restore()
                raise
            finally:
                self._in_transaction = False

    def observations(self, games: np.ndarray | None = None, **view: bool) -> np.ndarray:
        games = self.batch.all_games if games is None else games
        with self.batch.lock:
            return self.batch.observe(self.game.in_view(view), games, self.seating.seats[games], np.float32)

    def action_masks(self) -> np.ndarray:
        """The learner's masks. A finished game allows action 0, as an empty mask would give NaN logits."""
        self.require_reset()
        masks = self.batch.masks.copy()
        masks[:, 0] |= self.batch.over
        return masks

    def infos(self) -> dict[str, np.ndarray]:
        seats = self.seating.seats
        return {
            "action_mask": self.action_masks(),
            "points": self.batch.points[self.batch.all_games, seats],
            "illegal_moves": self.illegal_moves.copy(),
            "seat": seats.copy(),
        }
