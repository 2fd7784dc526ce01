"""This learner trains a recurrent network with `MaskableRecurrentPPO`, against its opponents and copies of itself."""

from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger

from throwdown_env.core.recurrent_network import RecurrentNetwork
from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.recurrent import MaskableRecurrentPPO
from throwdown_env.support.files import Tensors
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.training import torch_model
from throwdown_env.training.config import Config
from throwdown_env.training.learner import DivergedError, Learner
from throwdown_env.training.model import LossStatistics

_COPIES_OF_A_MINIBATCH = 12  # About as many tensors of its size are alive during an update.


class RecurrentLearner(Learner):
    """This learner learns from one seat of each game. In self-play, a copy with its latest weights takes the others."""

    def __init__(self, config: Config, seed: int) -> None:
        super().__init__(config)
        recipe = config.recipe
        n_rows = 2 * recipe.n_games * recipe.rollout_steps + _COPIES_OF_A_MINIBATCH * recipe.minibatch_size
        bytes_per_row = 4 * (self._game.layout.size + sum(recipe.hidden))
        refuse_unless_fits(n_rows * bytes_per_row, "a rollout")

        self._latest = self._blank_network()
        self._model = self._make_model(config, seed)
        self._model.set_logger(Logger(None, []))
        # One for all calls: SB3 would make a new one in each, which holds that call's arrays in a reference cycle.
        self._callback = ConvertCallback(None)
        self._copy_weights_to(*self._copies)

    def _make_env(self, config: Config, seed: int) -> LearnerVecEnv:
        opponents = [config.agent(name) for name in config.opponents]
        opponents += self._copies
        if config.self_play:  # It is listed as often as all others together, so that it is drawn for half of the games.
            opponents += [self._latest] * max(1, len(opponents))
        return LearnerVecEnv(
            self._training_game, self._recipe.n_games, opponents, seed, seat=None, illegal_action="raise"
        )

    def _make_model(self, config: Config, seed: int) -> MaskableRecurrentPPO:
        recipe = self._recipe
        policy_kwargs: dict[str, object] = {}
        if self._code:
            policy = self._code.kind
        else:
            assert isinstance(self._latest, RecurrentNetwork)
            policy = self._latest.sb3_policy
            recurrent_size, head_size = recipe.hidden
            policy_kwargs = self._latest.policy_kwargs(recurrent_size, head_size)
        policy_kwargs["optimizer_kwargs"] = torch_model.adam_arguments(config.device)
        return MaskableRecurrentPPO(
            policy,
            self._make_env(config, seed),
            n_steps=recipe.rollout_steps,
            sequence_length=recipe.rollout_steps,
            batch_size=recipe.minibatch_size,
            n_epochs=recipe.epochs,
            gamma=recipe.gamma,
            gae_lambda=recipe.gae_lambda,
            clip_range=recipe.clip_range,
            vf_coef=recipe.value_weight,
            max_grad_norm=recipe.max_grad_norm,
            policy_kwargs=policy_kwargs,
            seed=seed,
            device=config.device,
        )

    def _update(self, progress: float, learning_rate: float, entropy_weight: float) -> LossStatistics:
        model = self._model
        model.ent_coef = entropy_weight
        model.lr_schedule = lambda _: learning_rate
        self._copy_weights_to(self._latest)
        try:
            model.learn(model.n_steps * model.n_envs, self._callback, reset_num_timesteps=False)
        except RuntimeError as error:
            if "probability tensor" in str(error):  # These are torch's words when it is asked to draw from NaN.
                raise DivergedError from None
            raise
        logged = model.logger.name_to_value
        return LossStatistics(
            entropy=-float(logged["train/entropy_loss"]),
            value_loss=float(logged["train/value_loss"]),
            approx_kl=float(logged["train/approx_kl"]),
        )

    def _kept_weights(self) -> Tensors:
        weights: Tensors = {}
        for number, copy in enumerate(self._copies):
            for name, array in copy.weights.items():
                weights[f"copy.{number}.{name}"] = array
        return weights

    def _actor_weights(self) -> Tensors:
        # In a user's network, it is not known which weights are the critic's.
        return torch_model.weights_of(self._model.policy, with_critic=self._code is not None)

    def _model_tensors(self) -> Tensors:
        return torch_model.tensors_of(self._model.policy, self._model.policy.optimizer)

    def _restore_model(self, tensors: Tensors) -> None:
        torch_model.restore(self._model.policy, self._model.policy.optimizer, tensors)
