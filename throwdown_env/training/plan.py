"""What a run is to do, and how much of it is done."""

import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from throwdown_env.agents.names import (
    BEST_RESPONSE,
    BestResponseName,
    BuiltinName,
    builtin_agents,
    names_code,
    read_agent_name,
)
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.recipe import FeedForwardRecipe, Recipe, RecurrentRecipe
from throwdown_env.core.registry import GAMES, resolve_game
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError

MAX_PAST_COPIES = 16


@dataclass(frozen=True)
class Plan:
    """The settings of a run. They never change once it has started."""

    game: Game
    opponents: tuple[str, ...]
    self_play: bool
    past_copies: int
    seed: int
    recipe: Recipe

    @property
    def evaluation_opponents(self) -> tuple[str, ...]:
        """The opponents that progress is measured against."""
        return () if self.game.n_seats == 1 else self.opponents or self.game.usual_opponents

    @property
    def final_opponents(self) -> list[str]:
        """Those of the final table: the evaluation opponents, and the other handcrafted agents."""
        names = self.evaluation_opponents
        return list(dict.fromkeys([*names, *self.game.spec.agents])) if names else []

    @property
    def is_usual(self) -> bool:
        """A preset against built-in opponents, whose final table is known to take only seconds."""
        is_preset = any(resolve_game(name) == self.game for name in GAMES)
        return is_preset and all(name in builtin_agents(self.game.spec) for name in self.opponents)

    @property
    def names_code(self) -> bool:
        return any(names_code(name, self.game) for name in self.opponents)

    def resume_command(self, folder: Path) -> str:
        opponents = [word for name in self.opponents if self.names_code for word in ("--opponent", name)]
        return shlex.join(["throwdown", "train", self.game.name, *opponents, "--out", str(folder), "--resume"])

    def as_json(self) -> dict[str, Any]:
        return {
            "game": self.game.name,
            "settings": self.game.settings(),
            "opponents": self.opponents,
            "self_play": self.self_play,
            "past_copies": self.past_copies,
            "seed": self.seed,
            "recipe": asdict(self.recipe),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Plan":
        recipe: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in saved["recipe"].items()
        }
        for unused in ("critic", "averaged_share") if "network" in recipe else ():  # Release 0.1.0 wrote them.
            recipe.pop(unused, None)
        kind = RecurrentRecipe if "network" in recipe else FeedForwardRecipe
        game, opponents = resolve_game(saved["game"]), tuple(saved["opponents"])
        return cls(game, opponents, saved["self_play"], saved["past_copies"], saved["seed"], kind(**recipe))


def _expanded(text: str) -> str:
    """`~/file.py:name` is the same opponent whether or not a shell has expanded it."""
    return os.path.expanduser(text.strip())


def _spelled_out(text: str, game: Game) -> str:
    meant = read_agent_name(text, game)
    if isinstance(meant, BestResponseName):
        return f"{BEST_RESPONSE}:{_spelled_out(meant.target, game)}"
    return meant.label if isinstance(meant, BuiltinName) else str(meant) if isinstance(meant, Path) else _expanded(text)


def opponent_names(opponents: Sequence[str], game: Game) -> tuple[str, ...]:
    """Checked, with built-in names in their proper spelling."""
    return tuple(_spelled_out(text, game) for text in opponents)


def make_plan(
    game: Game,
    opponents: Sequence[str] = (),
    self_play: bool = False,
    past_copies: int = 0,
    seed: int | None = None,
    network: str | None = None,
) -> Plan:
    names = opponent_names(opponents, game)
    if game.n_seats == 1 and (names or self_play):
        raise InputError(f"{game.name} has one seat, so it takes neither --opponent nor --self-play")
    if whole_number("--past-copies", past_copies, 0, MAX_PAST_COPIES) and not self_play:
        raise InputError("--past-copies goes with --self-play")
    if not names and not self_play and game.n_seats > 1:
        names = game.usual_opponents
    return Plan(game, names, self_play, past_copies, seed_or_drawn(seed), game.part("recipe")(game, self_play, network))


def require_same_plan(
    plan: Plan,
    game: Game,
    opponents: Sequence[str] | None,
    self_play: bool,
    past_copies: int | None,
    seed: int | None,
    network: str | None = None,
) -> None:
    """For `--resume`: what is given must be as in the run, and what is left out comes from it."""
    if game != plan.game:
        raise InputError(f"cannot resume with another game: the run plays {plan.game.name}, not {game.name}")
    if not opponents and plan.names_code:  # Only the caller may name code, never a file.
        raise InputError(
            f"this run's opponents include code ({', '.join(plan.opponents)}); "
            "to let it run, name each again with --opponent"
        )
    given = {
        "--opponent": (
            sorted(opponent_names(opponents, game)) if opponents else None,
            sorted(map(_expanded, plan.opponents)),
        ),
        "--self-play": (self_play or None, plan.self_play),
        "--past-copies": (past_copies, plan.past_copies),
        "--seed": (seed, plan.seed),
        "--network": (network and game.part("recipe")(game, plan.self_play, network).network, plan.recipe.network),
    }
    for flag, (wanted, used) in given.items():
        if wanted is not None and wanted != used:
            raise InputError(f"cannot resume with another recipe: the run has {flag} {used}, not {wanted}")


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
            whole_number("--steps", steps, 1)
        if seconds is not None and not 0 < seconds < math.inf:
            raise InputError(f"--seconds must be a number above zero, not {seconds}")
        if steps is not None or seconds is not None:
            self.step_limit = None if steps is None else self.steps + steps
            self.time_limit = None if seconds is None else self.seconds + seconds

    @property
    def progress(self) -> float:
        shares = [self.steps / (self.step_limit or math.inf), self.seconds / (self.time_limit or math.inf)]
        return min(1.0, max(shares))
