"""This adapter makes Stable-Baselines3 models our policies, and has callbacks for them.

Training needs no adapter: see `make_sb3_env`.
"""

import json
import zipfile
from collections import deque
from copy import deepcopy
from pathlib import Path

from throwdown_env.agents.agent_like import OneOrMoreAgents, listed_agents
from throwdown_env.errors import InputError, InputTypeError, known_name, require_extra

require_extra("train", "The Stable-Baselines3 adapter", "stable_baselines3", "sb3_contrib")

# ruff: noqa: E402
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from throwdown_env.adapters.sb3_wrappers import preprocessing, unknown_change
from throwdown_env.adapters.torch import NetworkPolicy, Preprocess, TorchPolicy, legal_probabilities
from throwdown_env.agents.agent import make_opponents
from throwdown_env.core.engine.states import could_observe
from throwdown_env.core.game import Game
from throwdown_env.core.policy import HiddenState, LibraryPolicy
from throwdown_env.core.registry import spec_of
from throwdown_env.core.settings import true_or_false, whole_number
from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.evaluation.measures import EXPLOITABILITY, REGRET, Measures
from throwdown_env.experiments.recorder import Recorder
from throwdown_env.recurrent import MaskableRecurrentPolicy, MaskableRecurrentPPO
from throwdown_env.recurrent.board import __getattr__ as __getattr__  # It re-exports `EquivariantPolicy` lazily.
from throwdown_env.support.process import generators_kept
from throwdown_env.support.user_code import blamed_on

__all__ = ["DistanceCallback", "EquivariantPolicy", "RecorderCallback", "SelfPlayCallback", "as_policy"]  # noqa: F822
_MOST_PAST_COPIES = 64
_METRICS = (EXPLOITABILITY, REGRET)


def _require_shape(observations: torch.Tensor, network: BasePolicy) -> None:
    shape = network.observation_space.shape
    if observations.shape[1:] != shape:
        raise InputError(
            f"the model was made for another game or view, or for stacked frames: it takes observations of shape "
            f"{shape}, not {tuple(observations.shape[1:])}"
        )


class _ModelPolicy(NetworkPolicy, LibraryPolicy):
    """This is the base of the policies that play a model's network, behind what preprocessed its observations."""

    def __init__(self, model: BaseAlgorithm, deterministic: bool, preprocess: Preprocess | VecNormalize | None) -> None:
        found = preprocessing(model, preprocess)
        self._last_seen = found.last_seen
        super().__init__(model.policy, deterministic, type(model).__name__, found.function)

    def require_fit(self, game: Game) -> None:
        """Refuse a game in which the model's last observations cannot occur. This runs as a player is made of it."""
        if self._last_seen is None:
            return
        view = game.in_view(getattr(self, "view", {}))  # A user may give any policy a `view`.
        has_same_size = self._last_seen.shape[1:] == (view.layout.size,)
        can_be_checked = has_same_size and spec_of(game).has("resampling")  # That finds states for observations.
        if can_be_checked and not could_observe(game, self._last_seen):
            raise unknown_change(
                f"{self.name} was trained on changed observations: the last that it saw cannot occur in {game.name}"
            )


class _FeedForwardPolicy(_ModelPolicy, TorchPolicy):
    """This policy plays an actor's logits, or a DQN's Q-values."""

    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        network = self._network
        _require_shape(inputs, network)
        if hasattr(network, "q_net"):
            return network.q_net(inputs)
        return network.get_distribution(inputs).distribution.logits


class RecurrentTorchPolicy(_ModelPolicy):
    """This policy plays a `MaskableRecurrentPolicy`, and so has a hidden state."""

    def initial_state(self, n_games: int) -> HiddenState:
        """Return the hidden state at the start of a game.

        Args:
            n_games: How many games.

        Returns:
            Arrays with `n_games` rows each.
        """
        return tuple(part.detach().cpu().numpy() for part in self._network.initial_state(n_games))

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        """Answer for one move in each of N games.

        Args:
            observations: Shape (N, D).
            masks: Shape (N, A), nonzero for legal actions.
            state: The hidden state, from `initial_state` or the last step.

        Returns:
            The probabilities (N, A), and the next hidden state.

        Raises:
            InputError: The model does not fit the observations or the actions.
        """
        episode_starts = np.zeros(len(masks), bool)  # A new game comes with its initial state instead.
        with self._evaluating(observations) as inputs:
            _require_shape(inputs, self._network)
            tensors = tuple(torch.tensor(part) for part in state)
            logits, _, next_tensors = self._network.step(inputs, tensors, episode_starts)
        probabilities = legal_probabilities(logits, masks, self._deterministic)
        next_state = tuple(part.cpu().numpy() for part in next_tensors)
        return probabilities, next_state


def as_policy(
    model: BaseAlgorithm, deterministic: bool = False, *, preprocess: Preprocess | VecNormalize | None = None
) -> TorchPolicy | RecurrentTorchPolicy:
    """Make a Stable-Baselines3 model a policy that keeps to the legal actions.

    Each call runs in evaluation mode, and changes neither the model nor its `VecNormalize` statistics.

    Args:
        model: A MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN.
        deterministic: Take the best legal action instead of sampling. A DQN always does.
        preprocess: What stood between the game and the model in training: a `VecNormalize`, or a function from the
            game's observations (N, D) to the model's. By default, the `VecNormalize` of the model's environment.

    Returns:
        A picklable policy, which follows further training. It holds no environment and no buffer.

    Raises:
        InputTypeError: The model is of another kind.
        InputError: The model was, or may have been, trained on changed observations, and `preprocess` does not say
            how. Some changes show only once the policy is given a game, and are refused then.
    """
    deterministic = true_or_false("deterministic", deterministic)
    network = getattr(model, "policy", None)
    if isinstance(network, MaskableRecurrentPolicy):
        return RecurrentTorchPolicy(model, deterministic, preprocess)
    if not hasattr(network, "lstm_actor"):  # sb3-contrib's RecurrentPPO has one.
        if hasattr(network, "q_net"):
            return _FeedForwardPolicy(model, deterministic=True, preprocess=preprocess)
        if hasattr(network, "get_distribution"):
            return _FeedForwardPolicy(model, deterministic, preprocess)
    raise InputTypeError(
        f"as_policy takes a MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN model, not a {type(model).__name__}"
    )


def _algorithm_of(policy_class: type, fields: dict[str, object]) -> type[BaseAlgorithm]:
    """Tell which algorithm saved a zip. The zip does not name it, but its policy class and its fields tell."""
    if issubclass(policy_class, MaskableRecurrentPolicy):
        return MaskableRecurrentPPO
    if issubclass(policy_class, MaskableActorCriticPolicy):
        return MaskablePPO
    if "exploration_rate" in fields:
        return DQN
    if "clip_range" in fields:
        return PPO
    return A2C


def load_policy(path: Path) -> TorchPolicy | RecurrentTorchPolicy:
    """Load the AGENT `sb3_pickle:PATH`."""
    try:
        with zipfile.ZipFile(path) as archive:
            fields = json.loads(archive.read("data"))
        only_policy_class = json.dumps({"policy_class": fields["policy_class"]})
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError):
        raise InputError(f"{path} is not a model that Stable-Baselines3 saved") from None
    with blamed_on(f"loading {path}"), generators_kept():  # Loading seeds the global generators.
        policy_class = json_to_data(only_policy_class)["policy_class"]
        model = _algorithm_of(policy_class, fields).load(path, device="cpu")
    return as_policy(model)


def _training_game(callback: BaseCallback) -> Game:
    """Return the game that a callback's model learns. The VecEnv is asked, since it may be in other processes."""
    env = callback.training_env
    if not (env.has_attr("get_state") and env.has_attr("set_opponent")):
        raise InputError(
            f"{type(callback).__name__} needs a model that learns on one of throwdown's single-agent environments"
        )
    states = env.env_method("get_state", indices=0)[0]
    return states._game


class SelfPlayCallback(BaseCallback):
    """This callback makes the model its own opponent, with a pool of its past copies.

    Each game draws its opponent evenly from the learner as it is now, the pool, and `opponents`. The games that are
    under way when `learn` begins are finished against the opponent that they have. The model learns from its own
    seat alone.

    Args:
        past_copies: The size of the pool, up to 64. The oldest copy leaves when a new one comes.
        every: The steps between two copies, summed over all games. They are taken between rollouts.
        opponents: An AGENT or a list of them, which stay among the opponents.
        preprocess: As for `as_policy`.

    Attributes:
        pool: The past copies, the oldest first. Each is a policy, and so an AGENT.

    Raises:
        InputError: An argument is invalid. From `learn`, before its first step: the game has one seat, an opponent
            cannot play it, or `as_policy` refuses the model.
    """

    def __init__(
        self,
        past_copies: int = 0,
        every: int = 50_000,
        *,
        opponents: OneOrMoreAgents = (),
        preprocess: Preprocess | VecNormalize | None = None,
    ) -> None:
        super().__init__()
        pool_size = whole_number("past_copies", past_copies, 0, _MOST_PAST_COPIES)
        self.pool: deque[TorchPolicy | RecurrentTorchPolicy] = deque(maxlen=pool_size)
        self._every = whole_number("every", every, 1)
        self._preprocess = preprocess
        self._fixed_opponents = listed_agents(opponents)
        self._steps_at_last_copy = 0

    def _on_training_start(self) -> None:
        game = _training_game(self)
        self._learner = as_policy(self.model, preprocess=self._preprocess)
        if game.n_seats == 1:
            raise InputError(f"{game.name} has one seat, so it has no self-play")
        # They are tried here, since an error inside a worker would end that worker.
        make_opponents([self._learner, *self._fixed_opponents], game)
        if self.model.num_timesteps == 0:
            self._steps_at_last_copy = 0
        self._updates_when_seated: int | None = None  # None until the opponents are seated

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        keeps_copies = self.pool.maxlen != 0
        is_copy_due = keeps_copies and steps >= self._steps_at_last_copy + self._every
        if is_copy_due:
            copy = deepcopy(self._learner)
            copy.name = f"{copy.name} at {steps:,} steps"
            self.pool.append(copy)
            self._steps_at_last_copy = steps
        if is_copy_due or not self._is_learner_seated():
            self.training_env.env_method("set_opponent", [self._learner, *self.pool, *self._fixed_opponents])
            self._updates_when_seated = self.model._n_updates

    def _is_learner_seated(self) -> bool:
        """Tell whether the environments' opponent plays the learner's latest weights."""
        if self._updates_when_seated is None:
            return False
        # In this process the opponent plays the learner's own weights. Another process has to be sent them.
        is_in_this_process = isinstance(self.training_env.unwrapped, LearnerVecEnv | DummyVecEnv)
        return is_in_this_process or self.model._n_updates == self._updates_when_seated

    def _on_step(self) -> bool:
        return True


class DistanceCallback(BaseCallback):
    """This callback logs how far the model is from perfect play, as `eval/exploitability` or `eval/regret`.

    It measures when `learn` begins and ends, and between rollouts. It does not change what the model learns.

    Args:
        every: The steps between two measurements, summed over all games.
        metric: `"exploitability"`, as from `exploit`. Or `"regret"` against `optimal`, as from
            `analyze`, which prices each decision exactly and is a mean over games. By default it is the
            exploitability if `exploit` can compute that. Once it cannot, it is the regret for the rest of `learn`.
        games: How many measure the regret. They have the same deals each time.
        preprocess: As for `as_policy`.

    Attributes:
        metrics: A dict for each measurement: `steps`, and either `exploitability`, or `regret`, `regret_ci95_low`
            and `regret_ci95_high`.

    Raises:
        InputError: An argument is invalid. From `learn`, before its first step: the game is too large to solve
            exactly, or the model has no such figure.
    """

    def __init__(
        self,
        every: int = 50_000,
        metric: str | None = None,
        *,
        games: int = 1000,
        preprocess: Preprocess | VecNormalize | None = None,
    ) -> None:
        super().__init__()
        self._every = whole_number("every", every, 1)
        self._n_games = whole_number("games", games, 1)
        self._allowed_metrics = list(_METRICS) if metric is None else [known_name(metric, _METRICS, "metric")]
        self._possible_metrics = self._allowed_metrics  # those that are left in this call of `learn`
        self._preprocess = preprocess
        self.metrics: list[dict[str, float]] = []

    def _measure(self) -> None:
        figure = self._measures.distance(self._policy, self._possible_metrics)
        assert figure  # Only a limit on the effort would leave none.
        if figure.metric == REGRET:  # One curve must not switch back and forth between two metrics.
            self._possible_metrics = [REGRET]
        figures = figure.columns()
        steps = self.model.num_timesteps
        self.metrics.append({"steps": steps, **figures})
        for name, value in figures.items():
            self.logger.record(f"eval/{name}", value)
        self.logger.record("time/total_timesteps", steps, exclude="tensorboard")
        self.logger.dump(steps)

    def _on_training_start(self) -> None:
        game = _training_game(self)
        self._policy = as_policy(self.model, preprocess=self._preprocess)
        self._measures = Measures(game, self._n_games, seed=0)
        self._possible_metrics = self._allowed_metrics
        self._measure()

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self.metrics[-1]["steps"] + self._every:
            self._measure()

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self.metrics[-1]["steps"]:
            self._measure()

    def _on_step(self) -> bool:
        return True


class RecorderCallback(BaseCallback):
    """This callback logs the model to a `Recorder` after each update, and ends `learn` at the run's budget.

    The steps that it logs are the environments' `n_moves`, which count the opponents' moves too, as a budget does.
    It stops `learn` when the rollout's next step might pass the budget, and logs the model at the budget. The first
    step of a rollout may still pass it. But a rollout that is cut short is not learned from, so the model never learns
    from a move past the budget.

    Args:
        run: The `Recorder`. Under `benchmark`, it is the argument of your function that trains.
        preprocess: As for `as_policy`.

    Raises:
        InputError: From `learn`, before its first step: the environment is not one of ours or has already made the
            budget's moves, or `as_policy` refuses the model.
    """

    def __init__(self, run: Recorder, *, preprocess: Preprocess | VecNormalize | None = None) -> None:
        super().__init__()
        if not isinstance(run, Recorder):
            raise InputTypeError(f"RecorderCallback takes a td.Recorder, not a {type(run).__name__}")
        self._run = run
        self._preprocess = preprocess
        self._largest_step = 0  # the most moves that one step of all games has made

    def _count_moves(self) -> int:
        counts = self.training_env.get_attr("n_moves")
        if isinstance(self.training_env.unwrapped, LearnerVecEnv):  # It repeats the total of all games for each.
            return counts[0]
        return sum(counts)

    def _on_training_start(self) -> None:
        _training_game(self)  # It refuses an environment that is not ours.
        self._policy = as_policy(self.model, preprocess=self._preprocess)
        self._n_moves = self._count_moves()
        self._has_stopped = False
        if self._n_moves >= self._run.budget:
            raise InputError(
                f"the environment has already made {self._n_moves:,} moves, and the run's budget is "
                f"{self._run.budget:,}: give each run an environment of its own"
            )

    def _on_rollout_start(self) -> None:
        self._steps_in_rollout = 0
        self._run.log(self._n_moves, self._policy)

    def _on_step(self) -> bool:
        moves_before = self._n_moves
        self._n_moves = self._count_moves()
        self._largest_step = max(self._largest_step, self._n_moves - moves_before)
        self._steps_in_rollout += 1
        # An update comes before the next step, so a rollout that has ended within the budget is still learned from.
        ends_rollout = isinstance(self.model, OnPolicyAlgorithm) and self._steps_in_rollout == self.model.n_steps
        moves_to_come = 0 if ends_rollout else self._largest_step
        self._has_stopped = self._n_moves + moves_to_come > self._run.budget
        return not self._has_stopped

    def _on_training_end(self) -> None:
        steps = self._run.budget if self._has_stopped else self._n_moves
        self._run.log(steps, self._policy)
