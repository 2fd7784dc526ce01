"""Making a face whose library is optional, with the arguments checked before that library loads."""

from typing import TYPE_CHECKING, Any

from throwdown_env.agents.agent import make_opponents
from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.engine.seeds import checked_seed
from throwdown_env.envs.rendering import checked_render_mode
from throwdown_env.errors import require_extra
from throwdown_env.games.presets import resolve_game

if TYPE_CHECKING:
    from throwdown_env.envs.sb3 import LearnerVecEnv


def make_sb3_env(
    game: str,
    n_envs: int = 1,
    opponent: Any = None,
    seed: int | None = None,
    *,
    seat: int | str | None = None,
    illegal_action: str = "random",
    render_mode: str | None = None,
    **settings: Any,
) -> "LearnerVecEnv":
    """`n_envs` games of GAME as a Stable-Baselines3 VecEnv, with masks for MaskablePPO."""
    resolved = resolve_game(game, **settings)
    seed, render_mode = checked_seed(seed), checked_render_mode(render_mode)
    learner = LearnerTable(resolved, n_envs, make_opponents(opponent, resolved), seat, illegal_action)
    require_extra("train", "make_sb3_env", "stable_baselines3")
    from throwdown_env.envs.sb3 import LearnerVecEnv

    return LearnerVecEnv(learner, seed, opponent, render_mode)
