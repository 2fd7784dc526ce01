"""The learner of recurrent networks: MaskableRecurrentPPO, its opponents and its copies of itself."""

from typing import Any

from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger

from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.recurrent import MaskableRecurrentPPO
from throwdown_env.support.files import Tensors
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.training import torch_model
from throwdown_env.training.config import Config
from throwdown_env.training.learner import DivergedError, Learner
from throwdown_env.training.torch_model import adam_arguments

_COPIES_OF_A_MINIBATCH = 12  # About as many tensors of its size are alive during an update.


class RecurrentLearner(Learner):
    """It learns from one seat of each game. In self-play, a copy with its latest weights takes the others."""

    def __init__(self, config: Config, seed: int) -> None:
        recipe, device = config.recipe, config.device
        super().__init__(config)
        network: Any = self._network
        n_rows = 2 * recipe.n_games * recipe.rollout_steps + _COPIES_OF_A_MINIBATCH * recipe.minibatch_size
        refuse_unless_fits(n_rows * (self._game.layout.size + sum(recipe.hidden)) * 4, "a rollout")
        self._latest, opponents = network(self._game, {}), [*map(config.agent, config.opponents), *self._copies]
        if config.self_play:  # As many as all others together, so that it is drawn for half of the games.
            opponents += [self._latest] * max(1, len(opponents))
        sizes = {} if config.code else network.policy_kwargs(*recipe.hidden)
        self._model = MaskableRecurrentPPO(
            config.code.kind if config.code else network.sb3_policy,
            LearnerVecEnv(self._training_game, recipe.n_games, opponents, seed, None, "raise"),
            n_steps=recipe.rollout_steps,
            sequence_length=recipe.rollout_steps,
            batch_size=recipe.minibatch_size,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=recipe.gae_lambda,
            clip_range=recipe.clip_range,
            vf_coef=recipe.value_weight,
            max_grad_norm=recipe.max_grad_norm,
            policy_kwargs={**sizes, "optimizer_kwargs": adam_arguments(device)},
            seed=seed,
            device=device,
        )
        self._model.set_logger(Logger(None, []))
        # One for all calls: SB3 would make a new one in each, which holds that call's arrays in a reference cycle.
        self._callback = ConvertCallback(None)
        self._copy_weights_to(*self._copies)

    def _actor_weights(self) -> Tensors:
        return torch_model.weights_of(self._model.policy, without=() if self._code else "critic.")

    def _model_tensors(self) -> Tensors:
        return torch_model.tensors_of(self._model.policy, self._model.policy.optimizer)

    def _restore_model(self, tensors: Tensors) -> None:
        torch_model.restore(self._model.policy, self._model.policy.optimizer, tensors)

    def _update(self, progress: float) -> dict[str, float]:
        model = self._model
        learning_rate, model.ent_coef = self._recipe.rates(progress)
        model.lr_schedule = lambda _: learning_rate
        self._copy_weights_to(self._latest)
        try:
            model.learn(model.n_steps * model.n_envs, self._callback, reset_num_timesteps=False)
        except RuntimeError as error:
            if "probability tensor" in str(error):  # Torch's words when it is asked to draw from NaN.
                raise DivergedError from None
            raise
        logged = model.logger.name_to_value
        others = {name: float(logged[f"train/{name}"]) for name in ("value_loss", "approx_kl")}
        return {"entropy": -float(logged["train/entropy_loss"]), **others}

    def _own_arrays(self) -> Tensors:
        copies = enumerate(self._copies)
        return {f"copy.{index}.{name}": array for index, copy in copies for name, array in copy.weights.items()}
