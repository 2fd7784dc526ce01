"""The single-agent environments share this engine, which has one learner in each of many games."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.engine.actions import ActionCheck, many_actions
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.engine.threads import in_threads
from throwdown_env.core.game import Arrangement, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import copy_all
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.seated_loops import allow_when_over, take_outcomes
from throwdown_env.core.player import Player
from throwdown_env.errors import NO_GAME, InputError, OrderError
from throwdown_env.support.copying import OwnsArrays

T = TypeVar("T")


class Shown(NamedTuple):
    """The learners see these arrays, which are new and have a row for each game."""

    observations: np.ndarray
    masks: np.ndarray
    points: np.ndarray


class _Backup(NamedTuple):
    """These functions save, and put back, all arrays that a step changes."""

    save: Callable[[], None]
    restore: Callable[[], None]


class SingleAgentBatch(OwnsArrays):
    """This batch takes the learner's moves and plays the opponents' replies. Its environment decides when to deal.

    The default `bytes_per_entry` covers float32 observations, the final ones, and the opponents' own.

    Attributes:
        illegal_moves: (N,): how many of the learner's actions have been replaced since the deal.
        is_ready: Whether the last `reset` has succeeded, so that the learner may move.
    """

    transient = ("_backup",)

    def __init__(
        self,
        game: Game,
        n_games: int,
        opponents: Sequence[Player],
        seat: object,
        illegal_action: str,
        bytes_per_entry: int = 10,
        n_threads: int = 1,
    ) -> None:
        self.game = game
        self._action_check = ActionCheck(illegal_action)
        self.batch = BatchState(game, n_games, bytes_per_entry, n_threads)
        self.n_games = self.batch.n_games
        self.seating = Seating(self.batch, opponents, seat)
        self.seating.is_specialised = True
        self.is_ready = False
        self.illegal_moves = np.zeros(self.n_games, np.int64)

    def require_reset(self) -> None:
        if not self.is_ready:
            raise OrderError(NO_GAME)

    def reset(self, seed: object, arrangement: Arrangement | None = None, games: np.ndarray | None = None) -> None:
        """Deal `games`, by default all. `seed` is one for all, or a list with one for each game.

        Without a seed the streams go on, or start at random the first time and after a reset that failed.
        """
        if games is not None:
            self.require_reset()
        batch_seed, game_seeds = self._checked_seeds(seed, games)
        if games is None:
            games = self.batch.all_games
        with self.batch.lock:
            if batch_seed is not None or not self.is_ready:
                self.seating.seed(batch_seed)
                self._action_check.seed(batch_seed)
            if game_seeds:
                self._seed_one_by_one(games, game_seeds)
            self.is_ready = False  # If an opponent fails, no learner may move in its place.
            self.deal(games, arrangement)
            self.is_ready = True

    def _checked_seeds(self, seed: Any, games: np.ndarray | None) -> tuple[int | None, Sequence[int | None]]:
        """Return the seed for the whole batch, and a seed for each game. At most one of the two is given."""
        if isinstance(seed, list | tuple) or np.ndim(seed):
            if len(seed) != self.n_games:
                raise InputError(f"a list of seeds must have one for each of the {self.n_games} games, not {len(seed)}")
            return None, [checked_seed(game_seed) for game_seed in seed]
        number = checked_seed(seed)
        if number is None or games is None:
            return number, ()
        return None, range(number, number + self.n_games)  # The games that are not dealt must keep their streams.

    def _seed_one_by_one(self, games: np.ndarray, game_seeds: Sequence[int | None]) -> None:
        for game in games.tolist():
            seed = game_seeds[game]
            if seed is not None:
                self.seating.seed_one(game, seed)
                self._action_check.seed(seed)

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        """Deal these games again, and play up to the learner's turn."""
        self.illegal_moves[games] = 0
        self.seating.deal(games, arrangement)

    def move(self, actions: np.ndarray, skipped: np.ndarray | None = None) -> None:
        """Make the learner's moves, which are int64, and the replies. Call it through `run_or_undo`.

        A game that is `skipped` or already over ignores its action: it may have ended before the learner's first move.
        """
        is_idle = self.seating.over
        if skipped is not None:
            is_idle = is_idle | skipped
        replaced = self._action_check.approve(self.batch, actions, is_idle)
        if replaced is not None:
            self.illegal_moves[replaced] += 1
        self.seating.move(self.batch.all_games, actions)

    def step(self, actions: ArrayLike, skipped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Call `move`, and return the learners' rewards since their last step, and which games ended."""
        self.move(many_actions(actions, self.n_games, self.game.n_actions), skipped)
        seating = self.seating
        rewards = np.empty(self.n_games)
        ended = np.empty(self.n_games, bool)
        take_outcomes(seating.rewards, seating.seats, seating.waiting_for, skipped, rewards, ended)
        return rewards, ended

    @cached_property
    def _backup(self) -> _Backup:
        arrays = [
            self.batch.states,
            self.batch.masks,
            self.batch.streams,
            self._action_check.stream,
            self.illegal_moves,
            self.seating.streams,
            self.seating.occupants,
            self.seating.rewards,
            self.seating.seats,
            self.seating.waiting_for,
            self.seating.n_moves,
        ]
        originals = tuple(array.reshape(-1).view(np.uint8) for array in arrays)  # A kernel loops over one type only.
        copies = tuple(np.empty_like(original) for original in originals)
        to_copies = pack((originals, copies))
        to_originals = pack((copies, originals))
        save = partial(entry_point(copy_all, to_copies), to_copies)
        return _Backup(save, restore=partial(copy_all, to_originals))

    def run_or_undo(self, step: Callable[..., T], *arguments: object, deals: bool = True) -> T:
        """Call `step`, with other threads kept out. If a user's opponent fails in it, take the whole step back.

        `deals` says whether the step may deal games again.
        """
        self.require_reset()
        with self.batch.lock:
            # Replaced players cost time only where players are asked. Dropping them must precede the backup.
            if self.seating.has_leaving and self.seating.asked:
                self.seating.release_players()
            if not self.seating.runs_user_code:
                return step(*arguments)

            backup = self._backup
            undos = self.seating.save_objects(deals)
            backup.save()
            try:
                return step(*arguments)
            except BaseException:
                backup.restore()
                for undo in undos:
                    undo()
                raise

    def show(self, games: np.ndarray | None = None) -> Shown:
        """Return what the learner sees in these games, by default in all."""
        batch = self.batch
        seating = self.seating
        if games is None:
            games = batch.all_games
        observations = np.empty((len(games), self.game.layout.size), np.float32)
        masks = np.empty((len(games), self.game.n_actions), np.int8)
        points = np.empty(len(games), batch.points_dtype)
        shown = Shown(observations, masks, points)
        with batch.lock:
            in_threads(batch.n_threads, len(games), seating.kernels.show_many, seating.packed, games, *shown)
        return shown

    def observations(self, **view: bool) -> np.ndarray:
        """Return the learner's observation of each game, in the view with these flags."""
        with self.batch.lock:
            return self.batch.observe(self.game.in_view(view), self.batch.all_games, self.seating.seats, np.float32)

    def action_masks(self) -> np.ndarray:
        """Return the learner's masks. A finished game allows action 0, as an empty mask would give NaN logits."""
        self.require_reset()
        masks = self.batch.masks.copy()
        allow_when_over(masks, self.seating.waiting_for)
        return masks

    def infos(self, shown: Shown) -> dict[str, np.ndarray]:
        """Return the infos of all games, with an array under each key."""
        return {
            "action_mask": shown.masks,
            "points": shown.points,
            "illegal_moves": self.illegal_moves.copy(),
            "seat": self.seating.seats.copy(),
        }
