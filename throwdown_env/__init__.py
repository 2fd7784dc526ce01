"""The pairing game, its match-up form and Memory as reinforcement-learning environments.

Importing the package registers the games with Gymnasium and PettingZoo. Everything else loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from throwdown_env import games  # noqa: F401  It registers them.
from throwdown_env.version import __version__

if TYPE_CHECKING:
    from throwdown_env import matchup_v0, memory_v0, pairing_v0
    from throwdown_env.agents.agent import make_agent
    from throwdown_env.core.engine.batch import make_batch
    from throwdown_env.core.engine.states import sample_states
    from throwdown_env.core.unflatten import unflatten
    from throwdown_env.envs.aec import make
    from throwdown_env.envs.factories import make_sb3_env
    from throwdown_env.evaluation.analyze import analyze
    from throwdown_env.evaluation.evaluate import evaluate
    from throwdown_env.evaluation.exploit import best_response, exploit
    from throwdown_env.evaluation.oracle import make_oracle
    from throwdown_env.evaluation.report import write_report
    from throwdown_env.evaluation.solve import solve
    from throwdown_env.evaluation.tournament import tournament
    from throwdown_env.experiments.comparison import compare
    from throwdown_env.games.pairing.own_picker import pairing_game
    from throwdown_env.games.pairing.pickers import (
        picker_first,
        picker_just_max,
        picker_max,
        picker_random,
        picker_thrifty,
    )
    from throwdown_env.recurrent import MaskableRecurrentPPO as MaskableRecurrentPPO
    from throwdown_env.text.agent import text_agent
    from throwdown_env.text.env import make_text
    from throwdown_env.training.entry import train

_HOMES = {
    "MaskableRecurrentPPO": "recurrent",  # Not in __all__, since `import *` must work without torch.
    "analyze": "evaluation.analyze",
    "best_response": "evaluation.exploit",
    "compare": "experiments.comparison",
    "evaluate": "evaluation.evaluate",
    "exploit": "evaluation.exploit",
    "make": "envs.aec",
    "make_agent": "agents.agent",
    "make_batch": "core.engine.batch",
    "make_oracle": "evaluation.oracle",
    "make_sb3_env": "envs.factories",
    "make_text": "text.env",
    "pairing_game": "games.pairing.own_picker",
    **{f"picker_{name}": "games.pairing.pickers" for name in ("first", "just_max", "max", "random", "thrifty")},
    "sample_states": "core.engine.states",
    "solve": "evaluation.solve",
    "text_agent": "text.agent",
    "tournament": "evaluation.tournament",
    "train": "training.entry",
    "unflatten": "core.unflatten",
    "write_report": "evaluation.report",
}

__all__ = [
    "__version__",
    "analyze",
    "best_response",
    "compare",
    "evaluate",
    "exploit",
    "make",
    "make_agent",
    "make_batch",
    "make_oracle",
    "make_sb3_env",
    "make_text",
    "matchup_v0",
    "memory_v0",
    "pairing_game",
    "pairing_v0",
    "picker_first",
    "picker_just_max",
    "picker_max",
    "picker_random",
    "picker_thrifty",
    "sample_states",
    "solve",
    "text_agent",
    "tournament",
    "train",
    "unflatten",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name in ("matchup_v0", "memory_v0", "pairing_v0"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
