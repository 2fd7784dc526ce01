"""A third game, with only the required parts. Two seats take turns to draft numbers, and score what they take."""

from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, Preset

SPEC = GameSpec(
    "draft",
    __name__,
    presets={"draft": Preset("take the best numbers"), "draft-long": Preset("more of them", {"n_numbers": 8})},
    parts={"game": ".game:Draft", "rules": ".kernels", "observation": ".kernels"},
    agents={"random": RANDOM, "highest": AgentSpec(".game:Highest", "takes the highest number")},
)
