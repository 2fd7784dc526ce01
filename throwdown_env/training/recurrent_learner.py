"""The learner of the no-recall games: MaskableRecurrentPPO, its opponents and its copies of itself."""

import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.recurrent import NETWORKS, RecurrentNetwork
from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.engine.table import refuse_unless_fits
from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.recurrent import MaskableRecurrentPPO
from throwdown_env.tensor_file import Tensors
from throwdown_env.training.learner import (
    ROLLOUTS_BETWEEN_COPIES,
    ppo_statistics,
    restore_torch,
    torch_tensors,
    training_game,
)
from throwdown_env.training.plan import Plan
from throwdown_env.training.recipes import RecurrentRecipe

_COPIES_OF_A_MINIBATCH = 12  # About as many tensors of its size are alive during an update.


class RecurrentLearner:
    """It learns from one seat of each game. In self-play, a copy with its latest weights takes the others."""

    def __init__(self, plan: Plan, seed: int) -> None:
        assert isinstance(plan.recipe, RecurrentRecipe)
        self._recipe = recipe = plan.recipe
        self._game = plan.game.in_view({"history": False})  # Ages would do some of the remembering for it.
        n_rows = 2 * recipe.n_games * recipe.rollout_steps + _COPIES_OF_A_MINIBATCH * recipe.batch_size
        refuse_unless_fits(n_rows * self._game.layout.size * 4, "a rollout")
        game = training_game(self._game, recipe)
        self._network = NETWORKS[recipe.network]
        self._latest, *self._copies = [self._network(self._game, {}) for _ in range(1 + plan.past_copies)]
        opponents = [make_player(each, game) for each in (*plan.opponents, *self._copies)]
        if plan.self_play:  # As many as all others together, so that it is drawn for half of the games.
            opponents += [make_player(self._latest, game) for _ in range(max(1, len(opponents)))]
        memory_size, head_size = recipe.hidden
        policy, sizes = {
            "board": ("BoardPolicy", {"cell_size": memory_size, "hidden_size": head_size}),
            "lstm": ("MlpLstmPolicy", {"lstm_hidden_size": memory_size, "net_arch": [head_size]}),
        }[recipe.network]
        self._model = MaskableRecurrentPPO(
            policy,
            LearnerVecEnv(LearnerTable(game, recipe.n_games, opponents, None, "raise"), seed),
            n_steps=recipe.rollout_steps,
            sequence_length=recipe.rollout_steps,
            batch_size=recipe.batch_size,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=recipe.gae_lambda,
            clip_range=recipe.clip_range,
            vf_coef=recipe.value_weight,
            policy_kwargs={**sizes, "optimizer_kwargs": {"eps": 1e-5, "fused": True}},  # type: ignore[dict-item]
            seed=seed,
            device="cpu",
        )
        self._model.set_logger(Logger(None, []))
        # One for all calls: SB3 would make a new one in each, which holds that call's arrays in a reference cycle.
        self._callback = ConvertCallback(None)
        for network in (self._latest, *self._copies):
            network.weights = self._actor_weights()
        self._n_rollouts = 0

    def _actor_weights(self) -> Tensors:
        weights = self._model.policy.state_dict()
        return {name: value.numpy().copy() for name, value in weights.items() if not name.startswith("critic.")}

    def improve(self, progress: float) -> int:
        model = self._model
        learning_rate, model.ent_coef = self._recipe.rates(progress)
        model.lr_schedule = lambda _: learning_rate
        steps = model.n_steps * model.n_envs
        model.learn(steps, self._callback, reset_num_timesteps=False)
        self._n_rollouts += 1
        self._latest.weights = self._actor_weights()
        turn, rest = divmod(self._n_rollouts, ROLLOUTS_BETWEEN_COPIES)
        if self._copies and not rest:
            self._copies[turn % len(self._copies)].weights = self._actor_weights()
        return steps

    def policy(self) -> RecurrentNetwork:
        return self._network(self._game, self._actor_weights())

    def statistics(self) -> dict[str, float]:
        return ppo_statistics(self._model)

    def _copied_weights(self) -> Tensors:
        return {
            f"copy.{index}.{name}": array
            for index, copy in enumerate(self._copies)
            for name, array in copy.weights.items()
        }

    def tensors(self) -> Tensors:
        return torch_tensors(self._model.policy) | self._copied_weights() | {"counts": np.array([self._n_rollouts])}

    def restore(self, tensors: Tensors) -> None:
        restore_torch(self._model.policy, tensors)
        self._latest.weights = self._actor_weights()
        for name, array in self._copied_weights().items():
            array[:] = tensors[name]
        (self._n_rollouts,) = tensors["counts"].tolist()
