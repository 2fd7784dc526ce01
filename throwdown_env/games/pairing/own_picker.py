"""A user's picker function becomes a policy here, and `pairing_game` plays one whole game between two."""

import inspect
from collections.abc import Iterable

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.agents.lookup import is_picker
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.player import Player, player_of
from throwdown_env.core.policy import Policy, TrustedPolicy, UniformPolicy
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Decoded, Pairing, decode
from throwdown_env.games.pairing.pickers import PICKERS, Picker, picker_first, picker_random
from throwdown_env.games.reveals import OPENING, PAIRING
from throwdown_env.support.user_code import blamed_on, name_of

Pieces = tuple[float, ...]
_Question = tuple[Pieces, Pieces, str, int | None]  # a picker's arguments: active, revealed, type and exclude


class PickerPolicy(TrustedPolicy):
    """This policy calls a user's picker once for each observation, and checks the index that it returns.

    A picker that opens is shown the opponent's hand: sorted, or else as `opponents_hand` if that is given.
    """

    def __init__(self, game: Pairing, picker: Picker, name: str, opponents_hand: Pieces | None = None) -> None:
        self._game = game
        self._picker = picker
        self._name = name
        self._opponents_hand = opponents_hand

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for row, observation in enumerate(observations):
            action = self._action(decode(self._game, observation))
            probabilities[row, action] = 1
        return probabilities

    def checked_for_determinism(self) -> "PickerPolicy":
        """Return the same policy for an exact search, which refuses a picker whose answers vary."""
        return _ConsistentPicker(self._game, self._picker, self._name)

    def _action(self, decoded: Decoded) -> int:
        if decoded.phase == PAIRING:
            return self._game.n_pieces + self._ask(decoded.active, decoded.offer, "pair", None)

        slots = list(decoded.unrevealed_slots)
        exclude = None
        if decoded.first_offered_slot is not None:  # The picker still sees that piece, and `exclude` names it.
            slots = sorted([*slots, decoded.first_offered_slot])
            exclude = slots.index(decoded.first_offered_slot)
        hand = tuple(decoded.hand[slot] for slot in slots)
        facing = decoded.active
        if decoded.phase == OPENING:  # The deck stands in for a hidden hand.
            facing = self._opponents_hand or decoded.opponent_unrevealed or self._game.deck
        return slots[self._ask(hand, facing, "reveal", exclude)]

    def _ask(self, active: Pieces, revealed: Pieces, kind: str, exclude: int | None) -> int:
        """Call the picker, and return its index: into `revealed` for a pairing, and into `active` for a reveal."""
        with blamed_on(f"the picker {self._name}"):
            index = self._picker(active, revealed, type=kind, exclude=exclude)
        options = revealed if kind == "pair" else active
        allowed = [option for option in range(len(options)) if option != exclude]
        is_whole_number = isinstance(index, int | np.integer) and not isinstance(index, bool)
        if not is_whole_number or index not in allowed:
            raise InputError(
                f"the picker {self._name} returned {index!r} for active={active}, revealed={revealed}, "
                f"type={kind!r}, exclude={exclude}; it must return one of the indexes {allowed}"
            )
        return int(index)


class _ConsistentPicker(PickerPolicy):
    """This policy puts each distinct question several times, and the answers must agree. Exact results need that."""

    _REPEATS = 24  # A fair coin passes once in eight million, even in a game with one decision.

    def __init__(self, game: Pairing, picker: Picker, name: str) -> None:
        super().__init__(game, picker, name)
        self._answers: dict[_Question, int] = {}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        keys = self._question_keys(observations)
        _, distinct_rows, index_among_distinct = np.unique(keys, return_index=True, return_inverse=True)
        distinct = super().probabilities(observations[distinct_rows], masks[distinct_rows])
        return distinct[index_among_distinct]

    def _question_keys(self, observations: np.ndarray) -> np.ndarray:
        """Return a key for each observation, made of the parts that the picker is shown."""
        parts = self._game.view_of_size(observations.shape[1]).layout.split(observations)
        phase = parts["phase"]
        is_revealing = 1 - phase[:, PAIRING, None]  # (N, 1), against the slots
        is_opening = phase[:, OPENING, None, None]  # (N, 1, 1), against the copies and ranks
        is_slot_shown = (parts["unrevealed"] | parts["first_offered"]) & is_revealing
        shown_hand = parts["hand"] * is_slot_shown[..., None]
        shown = [shown_hand, parts["first_offered"], parts["active"], parts["offer"], phase]
        if self._game.open_hands:
            shown.append(parts["opponent_unrevealed"] * is_opening)

        bits = np.concatenate([part.reshape(len(observations), -1) for part in shown], 1)
        packed = np.packbits(bits, 1)
        return packed.view(f"V{packed.shape[1]}")[:, 0]  # A row's bytes are one value, which sorts quickly.

    def _ask(self, active: Pieces, revealed: Pieces, kind: str, exclude: int | None) -> int:
        question = (active, revealed, kind, exclude)
        n_calls = 1 if question in self._answers else self._REPEATS
        for _ in range(n_calls):
            answer = super()._ask(*question)
            first_answer = self._answers.setdefault(question, answer)
            if answer != first_answer:
                raise InputError(
                    f"the picker {self._name} is not deterministic: it returned both {first_answer} and "
                    f"{answer} for active={active}, revealed={revealed}, type={kind!r}. For an exact figure, "
                    "write it as a policy with probabilities; or use `throwdown evaluate`"
                )
        return answer


def _require_signature(picker: Picker, name: str) -> None:
    try:
        inspect.signature(picker, follow_wrapped=False).bind((), (), type="reveal", exclude=None)
    except TypeError:
        raise InputError(
            f"{name} is a plain function, so a picker, and must take (active, revealed, type, exclude). A policy is an "
            "object with probabilities(observations, masks), and a language model goes through td.text_agent"
        ) from None
    except ValueError:  # Compiled functions may have no signature.
        pass


def picker_policy(game: Pairing, picker: Picker, name: str) -> Policy:
    """Return the policy of a picker function. Our own pickers get their compiled form."""
    if picker is picker_random:
        return UniformPolicy()
    for builtin_name, builtin_picker in PICKERS.items():
        if picker is builtin_picker:
            return BatchedPicker(game, builtin_name)
    _require_signature(picker, name)
    return PickerPolicy(game, picker, name)


def pairing_game(
    a: Iterable[float],
    b: Iterable[float],
    strata: AgentLike = picker_first,
    stratb: AgentLike = picker_first,
    seed: int | None = None,
) -> tuple[int, int]:
    """Play one whole pairing game with given hands, both open.

    Args:
        a: The pieces of the player who opens: 1 to 64 finite numbers.
        b: Those of the other player, as many.
        strata: The strategy of `a`: a picker, or anything else that `make_agent` takes.
        stratb: The strategy of `b`.
        seed: Fixes the random choices of built-in agents and policies. `None` draws one.

    Returns:
        How many pairings `a` and `b` have won. A tie counts for neither.

    Raises:
        InputError: The hands cannot be used, or a strategy fails or returns an illegal move.
    """
    game = resolve_game("pairing", hands=(a, b))
    assert isinstance(game, Pairing)
    players = [_player_with_given_hands(strategy, game) for strategy in (strata, stratb)]
    batch = BatchState(game, 1)
    seating = Seating(batch, players)
    seating.seed(seed)
    seating.deal(batch.all_games, occupants=[0, 1])  # No seat waits for a learner, so this plays the whole game.
    wins_a, wins_b = batch.points[0].tolist()
    return wins_a, wins_b


def _player_with_given_hands(strategy: AgentLike, game: Pairing) -> Player:
    """Make a player for `pairing_game`, in which a picker that opens sees the other hand in the order given."""
    assert game.hands
    if is_picker(strategy) and strategy is not picker_random:
        name = name_of(strategy)
        policy = PickerPolicy(game, strategy, name, opponents_hand=game.hands[1])
        return player_of(policy, name, game)
    return make_player(strategy, game)
