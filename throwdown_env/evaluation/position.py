"""This module shows one costly decision of an agent: in words, as a frame of text, and as a picture."""

import io
from dataclasses import InitVar, dataclass

import numpy as np

from throwdown_env.core.engine.states import States
from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.core.solving import regrets
from throwdown_env.evaluation.regret import ROUNDING, Decision
from throwdown_env.reports.page import Image
from throwdown_env.support.display import Block, Preformatted, Result, with_sign

_MOST_MOVES_NAMED = 3
_FRAME_WIDTH = 80


def small_number_text(value: float) -> str:
    """Format a number that must not read as 0 even if it is tiny, as regrets near perfect play are."""
    return f"{value:.4f}" if value >= 0.001 else f"{value:.2g}"


def small_share_text(share: float) -> str:
    """Format a share in per cent, so that a tiny one does not read as 0."""
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"


def _movers_scene(state: States) -> Scene:
    """Return the scene with all that the mover has been shown, since the action values use all of that."""
    game = state._game
    row = state._rows[0]
    mover = int(row[MOVER])
    return spec_of(game).scene(game.largest_view, row, mover).cleared()  # without what is shown only briefly


@dataclass(frozen=True)
class Position(Result):
    """A position is one costly decision of the agent.

    Attributes:
        regret: The best action value, minus the policy's expected one.
        kind: The kind of mistake.
        seat: The agent's seat.
        action: The action that adds most to the regret.
        move: Its name, as in `throwdown play`.
        better_actions: The best actions.
        better_move: The name of the first of them.
        probabilities: The agent's, for each action. For a mixture, those of the member that played.
        action_values: The oracle's, and `None` where masked.
        frame: The position as text, with the agent's probabilities and the best moves marked.
        state: The position as one row of `States`, for `set_state`. `--json` leaves it out.
    """

    regret: float
    kind: str
    seat: int
    action: int
    move: str
    better_actions: list[int]
    better_move: str
    probabilities: list[float]
    action_values: list[float | None]
    frame: str
    state: InitVar[States]

    def __post_init__(self, state: States) -> None:
        # It is an attribute but no field, so that `asdict` leaves it out. `vars` gets past `frozen`, and past type
        # checkers, which know no attribute for an `InitVar`.
        vars(self)["state"] = state

    def _scene(self) -> Scene:
        return _movers_scene(vars(self)["state"])

    def _regret_text(self) -> str:
        return f"Regret {small_number_text(self.regret)}"

    def _better_moves_text(self) -> str:
        scene = self._scene()
        names = [scene.move_name(action) for action in self.better_actions]
        names = list(dict.fromkeys(names))  # Several actions may have one name.
        if len(names) > _MOST_MOVES_NAMED:
            n_named = _MOST_MOVES_NAMED - 1
            names = [*names[:n_named], f"{len(names) - n_named} more"]
        return " or ".join(names)

    def _value_text(self, action: int) -> str:
        value = self.action_values[action]
        return with_sign(0 if value is None else value)

    def _advice(self) -> str:
        probability = small_share_text(self.probabilities[self.action])
        return (
            f"It plays {self.move} with probability {probability}, worth {self._value_text(self.action)}. "
            f"Better: {self._better_moves_text()}, worth {self._value_text(self.better_actions[0])}."
        )

    def _blocks(self, width: int) -> list[Block]:
        return [f"{self._regret_text()}: {self.kind}", self._advice(), "", Preformatted(self.frame)]

    def _image(self) -> Image:
        scene = self._scene()
        notes = Notes(probabilities=self.probabilities, best=frozenset(self.better_actions))
        picture = spec_of(scene.game).paint(scene, notes)
        png = io.BytesIO()
        picture.image.save(png, "png")
        return Image(png.getvalue(), description=self.frame, caption=f"{self._regret_text()}. {self._advice()}")


def position_of(game: Game, decision: Decision, mistake_kinds: tuple[str, ...]) -> Position:
    """Describe a decision for a user, by the action whose probability times shortfall is largest."""
    shortfalls = regrets(decision.values, ROUNDING)
    costliest_action = int(np.nanargmax(shortfalls * decision.probabilities))
    best_actions = np.flatnonzero(shortfalls == 0).tolist()
    probabilities = decision.probabilities.tolist()

    state = States(game, decision.row[None], decision.mask[None])
    scene = _movers_scene(state)
    notes = Notes(probabilities=probabilities, best=frozenset(best_actions))
    return Position(
        regret=decision.regret,
        kind=mistake_kinds[decision.kind],
        seat=int(decision.row[MOVER]),
        action=costliest_action,
        move=scene.move_name(costliest_action),
        better_actions=best_actions,
        better_move=scene.move_name(best_actions[0]),
        probabilities=probabilities,
        action_values=[None if np.isnan(value) else value for value in decision.values.tolist()],
        frame=scene.draw(notes, _FRAME_WIDTH, is_plain=True).plain,
        state=state,
    )
