"""The engine of the single-agent environments: one learner in each of many games."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from throwdown_env.core.engine.batch_state import ActionCheck, BatchState, in_threads, many_actions
from throwdown_env.core.engine.seating import Player, Seating
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.game import Arrangement, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import copy_all
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.seated_loops import allow_when_over, take_outcomes
from throwdown_env.errors import NO_GAME, InputError, OrderError
from throwdown_env.support.process import OwnsArrays

T = TypeVar("T")


class Shown(NamedTuple):
    """What the learners see, with a row for each game. The arrays are new."""

    observations: np.ndarray
    masks: np.ndarray
    points: np.ndarray


class SingleAgentBatch(OwnsArrays):
    """The environment decides when a finished game is dealt again.

    The default `bytes_per_entry` covers float32 observations, the final ones, and the opponents' own.
    """

    transient = ("_backup",)

    def __init__(
        self,
        game: Game,
        n_games: int,
        opponents: Sequence[Player],
        seat: Any,
        illegal_action: str,
        bytes_per_entry: int = 10,
        n_threads: int = 1,
    ) -> None:
        self.game, self._action_check = game, ActionCheck(illegal_action)
        self.batch = BatchState(game, n_games, bytes_per_entry, n_threads)
        self.seating, self.n_games = Seating(self.batch, opponents, seat), self.batch.n_games
        self.seating.is_specialised, self.is_seeded = True, False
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

    def move(self, actions: np.ndarray, skipped: np.ndarray | None = None) -> None:
        """The learner's moves, as int64, and the replies. Call it through `run`.

        A game that is `skipped` or already over ignores its action: it may have ended before the learner's first move.
        """
        idle = self.seating.over if skipped is None else self.seating.over | skipped
        if (replaced := self._action_check.approve(self.batch, actions, idle)) is not None:
            self.illegal_moves[replaced] += 1
        self.seating.move(self.batch.all_games, actions)

    def step(self, actions: Any, skipped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`move`, with the learners' rewards since their last step, and which games ended."""
        seating, rewards, ended = self.seating, np.empty(self.n_games), np.empty(self.n_games, bool)
        self.move(many_actions(actions, self.n_games, self.game.n_actions), skipped)
        take_outcomes(seating.rewards, seating.seats, seating.waiting_for, skipped, rewards, ended)
        return rewards, ended

    @cached_property
    def _backup(self) -> tuple[Callable[[], None], Callable[[], None]]:
        """Functions that save, and put back, all arrays that a step changes."""
        batch, seating = self.batch, self.seating
        arrays = [batch.states, batch.masks, batch.streams, self._action_check.stream, self.illegal_moves]
        arrays += [seating.streams, seating.occupants, seating.rewards, seating.seats, seating.waiting_for]
        arrays += [seating.n_moves]
        own = tuple(each.reshape(-1).view(np.uint8) for each in arrays)
        copies = tuple(map(np.empty_like, own))
        save, restore = pack((own, copies)), pack((copies, own))
        return partial(entry_point(copy_all, save), save), partial(copy_all, restore)

    def run(self, step: Callable[..., T], *arguments: Any, deals: bool = True) -> T:
        """Call `step`, with other threads kept out. If a user's opponent fails in it, take the whole step back."""
        self.require_reset()
        with self.batch.lock:
            if self.seating.has_leaving and self.seating.asked:
                self.seating.release_players()
            if not self.seating.runs_user_code:
                return step(*arguments)
            (save, restore), saved = self._backup, self.seating.save_objects(deals)
            save()
            try:
                return step(*arguments)
            except BaseException:
                for undo in (restore, *saved):
                    undo()
                raise

    def show(self, games: np.ndarray | None = None) -> Shown:
        batch, game, seating = self.batch, self.game, self.seating
        games = batch.all_games if games is None else games
        shown = Shown(
            np.empty((len(games), game.layout.size), np.float32),
            np.empty((len(games), game.n_actions), np.int8),
            np.empty(len(games), batch.points_dtype),
        )
        with batch.lock:
            in_threads(batch.n_threads, len(games), seating.kernels.show_many, seating.packed, games, *shown)
        return shown

    def observations(self, **view: bool) -> np.ndarray:
        with self.batch.lock:
            return self.batch.observe(self.game.in_view(view), self.batch.all_games, self.seating.seats, np.float32)

    def action_masks(self) -> np.ndarray:
        """The learner's masks. A finished game allows action 0, as an empty mask would give NaN logits."""
        self.require_reset()
        allow_when_over(masks := self.batch.masks.copy(), self.seating.waiting_for)
        return masks

    def infos(self, shown: Shown) -> dict[str, np.ndarray]:
        counts, seats = self.illegal_moves.copy(), self.seating.seats.copy()
        return {"action_mask": shown.masks, "points": shown.points, "illegal_moves": counts, "seat": seats}
