"""How long a run may go on, and how much of that is spent."""

import math
from dataclasses import dataclass

from throwdown_env.core.settings import finite_number, whole_number
from throwdown_env.errors import InputError


@dataclass
class Budget:
    """The run ends when it reaches either limit."""

    steps: int = 0
    seconds: float = 0.0
    step_limit: int | None = None
    time_limit: float | None = None

    def allow(self, steps: int | None, seconds: float | None) -> None:
        """Allow this much on top of what is spent. With neither, the limits stay."""
        if steps is not None:
            steps = whole_number("--steps", steps, 1)
        if seconds is not None and (seconds := finite_number("--seconds", seconds)) <= 0:
            raise InputError(f"--seconds must be a number above zero, not {seconds}")
        if steps is not None or seconds is not None:
            self.step_limit = None if steps is None else self.steps + steps
            self.time_limit = None if seconds is None else self.seconds + seconds

    @property
    def progress(self) -> float:
        shares = [self.steps / (self.step_limit or math.inf), self.seconds / (self.time_limit or math.inf)]
        return min(1.0, max(shares))
