"""A user's picker function: as a policy, and in one whole game against another."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.lookup import is_picker, name_of
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.player import NamedPolicy, Player
from throwdown_env.core.policy import BuiltinPolicy, UniformPolicy
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Decoded, Pairing, decode
from throwdown_env.games.pairing.pickers import PICKERS, Picker, picker_first, picker_random
from throwdown_env.games.reveals import OPENING, PAIRING
from throwdown_env.support.user_code import blamed_on


class PickerPolicy(BuiltinPolicy):
    """Calls the picker once for each observation.

    `opening` replaces the sorted hand that the picker is shown for the opening reveal.
    """

    runs_user_code = True

    def __init__(self, game: Pairing, picker: Picker, name: str, opening: tuple[float, ...] | None = None) -> None:
        self._game, self._picker, self._name, self._opening = game, picker, name, opening

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for row, observation in enumerate(observations):
            probabilities[row, self._action(decode(self._game, observation))] = 1
        return probabilities

    def checked_for_determinism(self) -> "PickerPolicy":
        return _ConsistentPicker(self._game, self._picker, self._name)

    def _action(self, decoded: Decoded) -> int:
        if decoded.phase == PAIRING:
            return self._game.n_pieces + self._ask(decoded.active, decoded.offer, "pair", None)
        slots, exclude = list(decoded.unrevealed_slots), None
        if decoded.first_offered_slot is not None:  # The second reveal is shown the same hand as the first.
            slots = sorted([*slots, decoded.first_offered_slot])
            exclude = slots.index(decoded.first_offered_slot)
        facing = decoded.active
        if decoded.phase == OPENING:
            facing = self._opening or decoded.opponent_unrevealed or self._game.deck
        return slots[self._ask(tuple(decoded.hand[slot] for slot in slots), facing, "reveal", exclude)]

    def _ask(self, active: tuple[float, ...], revealed: tuple[float, ...], kind: str, exclude: Any) -> int:
        with blamed_on(f"the picker {self._name}"):
            index = self._picker(active, revealed, type=kind, exclude=exclude)
        allowed = [each for each in range(len(revealed if kind == "pair" else active)) if each != exclude]
        if isinstance(index, bool) or not isinstance(index, int | np.integer) or index not in allowed:
            raise InputError(
                f"the picker {self._name} returned {index!r} for active={active}, revealed={revealed}, "
                f"type={kind!r}, exclude={exclude}; it must return one of the indexes {allowed}"
            )
        return int(index)


class _ConsistentPicker(PickerPolicy):
    """For exact results: each distinct question is put several times, and the answers must agree."""

    _REPEATS = 24  # A fair coin passes once in eight million, even in a game with one decision.

    def __init__(self, game: Pairing, picker: Picker, name: str) -> None:
        super().__init__(game, picker, name)
        self._answers: dict[tuple[Any, ...], int] = {}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = self._game.view_of_size(observations.shape[1]).layout.split(observations)
        phase = parts["phase"][:, None]
        held = (parts["unrevealed"] | parts["first_offered"]) & (1 - phase[..., PAIRING])
        shown = [
            parts["hand"] * held[..., None],
            parts["first_offered"],
            parts["active"],
            parts["offer"],
            phase,
        ]
        if self._game.open_hands:
            shown.append(parts["opponent_unrevealed"] * phase[..., OPENING, None])
        packed = np.packbits(np.concatenate([part.reshape(len(masks), -1) for part in shown], 1), 1)
        _, first, same_as = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        return super().probabilities(observations[first], masks[first])[same_as]

    def _ask(self, active: tuple[float, ...], revealed: tuple[float, ...], kind: str, exclude: Any) -> int:
        question = (active, revealed, kind, exclude)
        for _ in range(1 if question in self._answers else self._REPEATS):
            answer = super()._ask(*question)
            if self._answers.setdefault(question, answer) != answer:
                raise InputError(
                    f"the picker {self._name} is not deterministic: it returned both {self._answers[question]} and "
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


def picker_policy(game: Pairing, picker: Picker, name: str) -> Any:
    """Our own picker functions get their compiled form."""
    builtin = next((each for each, function in PICKERS.items() if function is picker), None)
    if builtin is None:
        _require_signature(picker, name)
        return PickerPolicy(game, picker, name)
    return UniformPolicy() if builtin == "random" else BatchedPicker(game, builtin)


def pairing_game(
    a: Iterable[float],
    b: Iterable[float],
    strata: Any = picker_first,
    stratb: Any = picker_first,
    seed: int | None = None,
) -> tuple[int, int]:
    """Play one whole pairing game with given hands, both open.

    Args:
        a: The pieces of the player who opens: 1 to 64 finite numbers.
        b: Those of the other player, as many.
        strata: The strategy of `a`: a picker, or any other AGENT.
        stratb: The strategy of `b`.
        seed: Fixes the random choices of built-in agents and policies. `None` draws one.

    Returns:
        How many pairings `a` and `b` have won. A tie counts for neither.

    Raises:
        InputError: The hands cannot be used, or a strategy fails or returns an illegal move.
    """
    game = resolve_game("pairing", hands=(a, b))
    assert isinstance(game, Pairing) and game.hands
    players = []
    for agent in (strata, stratb):
        if is_picker(agent) and agent is not picker_random:
            policy = PickerPolicy(game, agent, name_of(agent), opening=game.hands[1])
            players.append(Player(NamedPolicy(name_of(agent), policy), game))
        else:
            players.append(make_player(agent, game))
    seating = Seating(batch := BatchState(game, 1), players)
    seating.seed(seed)
    seating.deal(batch.all_games, occupants=[0, 1])
    wins_a, wins_b = batch.points[0].tolist()
    return wins_a, wins_b
