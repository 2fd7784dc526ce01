"""This is PPO with action masks and a recurrent policy, for any Stable-Baselines3 VecEnv. Importing it loads torch."""

from throwdown_env.errors import require_extra

require_extra("train", "MaskableRecurrentPPO", "stable_baselines3", "sb3_contrib")

from throwdown_env.recurrent.attention import AttentionPolicy  # noqa: E402

# This `__getattr__` lets the games' own policies, such as `BoardPolicy`, be imported from here.
from throwdown_env.recurrent.board import __getattr__ as __getattr__  # noqa: E402
from throwdown_env.recurrent.lstm import LstmPolicy  # noqa: E402
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy  # noqa: E402
from throwdown_env.recurrent.ppo import MaskableRecurrentPPO  # noqa: E402

__all__ = ["AttentionPolicy", "LstmPolicy", "MaskableRecurrentPPO", "MaskableRecurrentPolicy"]
