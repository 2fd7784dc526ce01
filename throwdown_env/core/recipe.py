"""A recipe: the hyperparameters of a training run."""

from dataclasses import dataclass

Schedule = tuple[float, float]  # at the start and at the end of the budget

MEMORYLESS = "memoryless"


@dataclass(frozen=True)
class Recipe:
    network = MEMORYLESS  # A field only in a recurrent recipe, whose run names it.

    name: str
    steps: int  # the budget when none is given
    hidden: tuple[int, ...] = (64, 64)
    n_games: int = 512
    rollout_steps: int = 16
    batch_size: int = 1024
    epochs: int = 1
    learning_rate: Schedule = (3e-3, 1e-4)  # decays linearly
    entropy: Schedule = (0.05, 0.002)  # the entropy bonus's weight, which decays exponentially
    gae_lambda: float = 0.8
    clip_range: float = 0.2
    # In self-play a shorter stall rule gives the same best play, and avoids long runs of passes.
    stall_limit: int | None = None

    def rates(self, progress: float) -> tuple[float, float]:
        """The learning rate and the entropy bonus's weight, with this share of the budget spent."""
        (rate, last_rate), (entropy, last_entropy) = self.learning_rate, self.entropy
        return rate + (last_rate - rate) * progress, entropy * (last_entropy / entropy) ** progress


@dataclass(frozen=True)
class FeedForwardRecipe(Recipe):
    """`hidden` and `critic` are the widths of the actor's and the critic's layers."""

    critic: tuple[int, ...] = (64, 64)
    averaged_share: float = 0.0  # The agent is the mean of the weights over this last share of the budget.


@dataclass(frozen=True)
class RecurrentRecipe(Recipe):
    """`hidden` is the width of the recurrent part, and then of both heads."""

    network: str = "lstm"
    gamma: float = 0.97
    value_weight: float = 0.5
