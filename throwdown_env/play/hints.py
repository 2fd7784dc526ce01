"""With `play --hints`, the oracle tells a person the best moves, and afterwards what their own move cost."""

import numpy as np

from throwdown_env.core.scene import Scene
from throwdown_env.core.solving import RowOracle, regrets
from throwdown_env.play.session import GameSession
from throwdown_env.support.display import listed

_MOST_MOVES_NAMED = 4


class Hint:
    """A hint holds each action's regret at one decision, and puts that into words."""

    def __init__(self, oracle: RowOracle, session: GameSession, scene: Scene) -> None:
        self._oracle = oracle
        self._scene = scene
        values = oracle.hint_values(session.state[None], session.mask[None])[0]
        self._regrets = regrets(values, oracle.tolerance)
        self._best_actions: list[int] = np.flatnonzero(self._regrets == 0).tolist()
        self._are_all_best = len(self._best_actions) == session.mask.sum()

    def marked_actions(self) -> frozenset[int]:
        """Return the actions to mark on the board: the best, unless all are."""
        return frozenset() if self._are_all_best else frozenset(self._best_actions)

    def advice(self) -> list[str]:
        """Return the lines to show before the move."""
        lines = [f"Hint: {self._describe_best()}."]
        if self._oracle.hint_caveat:
            lines.append(self._oracle.hint_caveat)
        return lines

    def _describe_best(self) -> str:
        if self._are_all_best:
            return "all moves are equally good"
        all_names = [self._scene.move_name(action) for action in self._best_actions]
        names = list(dict.fromkeys(all_names))  # Several actions may have one name.
        if len(names) > _MOST_MOVES_NAMED:
            return f"best is any of the {len(self._best_actions)} marked, such as {names[0]}"
        return f"best is {listed(names, 'or')}"

    def verdict(self, action: int, may_name_best: bool) -> list[str]:
        """Return the lines to show after this action. There are none if all moves were equally good."""
        if self._are_all_best:
            return []
        move = self._scene.move_name(action)
        regret = self._regrets[action]
        if regret == 0:
            return [f"{move} was a best move."]
        amount = f"{regret:.3g}"
        plural = "" if amount == "1" else "s"
        cost = self._oracle.unit.format(amount, plural)  # The unit is a template, such as "{} turn{}".
        if not may_name_best:
            return [f"{move} cost {cost}."]
        return [f"{move} cost {cost}; best was {self._scene.move_name(self._best_actions[0])}."]
