"""`preprocessing` finds out what the wrappers of a Stable-Baselines3 model's environment did to its observations."""

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, TypeVar

import gymnasium
import numpy as np
from gymnasium import wrappers
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecNormalize

from throwdown_env.adapters.torch import Preprocess
from throwdown_env.envs.factories import make_sb3_env
from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.envs.single import SingleAgentEnv
from throwdown_env.errors import InputError

# These are not tried out: what they do to observations is known, and some would write files.
_KNOWN_WRAPPERS = (
    VecNormalize,
    vec_env.VecMonitor,
    vec_env.VecCheckNan,
    vec_env.VecVideoRecorder,
    Monitor,
    ActionMasker,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordVideo,
    wrappers.HumanRendering,
    wrappers.TimeLimit,
    wrappers.RecordEpisodeStatistics,
)
_TRIAL_STEPS = 8
_AS_FUNCTION = (
    "pass as_policy a function from the game's observations (N, D) to the model's, as preprocess=. "
    "What depends on earlier steps, as stacked frames do, needs a policy of your own with initial_state and step"
)

_Layer = VecEnv | gymnasium.Env  # a wrapper, or the environment inside
_Wrapper = TypeVar("_Wrapper", bound=_Layer)
_Observations = np.ndarray | dict[str, np.ndarray]
_Statistics = tuple[RunningMeanStd, float, float]  # moments, epsilon and clip. Pickled policies hold such tuples.


class Preprocessing(NamedTuple):
    """This is what stood between the game and a model.

    Attributes:
        function: From the game's observations to the model's, or `None` if they are the same.
        last_seen: The model's last observations, before `function`. The policy's `require_fit` checks later that
            the game could have shown them.
    """

    function: Preprocess | None
    last_seen: np.ndarray | None = None


def unknown_change(clue: str) -> InputError:
    """Return the error for a model whose observations may have been changed in a way that is not known."""
    return InputError(
        f"{clue}. If it was trained under VecNormalize, pass as_policy preprocess=VecNormalize.load(path, env). Only "
        f"if nothing changed its observations, pass preprocess=lambda x: x. For another wrapper, {_AS_FUNCTION}"
    )


def preprocessing(model: BaseAlgorithm, given: Preprocess | VecNormalize | None) -> Preprocessing:
    """Find what stood between the game and the model, and refuse the model where that is not known."""
    if given is not None and not isinstance(given, VecNormalize):
        return Preprocessing(given)
    layers = _layers(model.env)
    normalizers = _normalizers(layers if given is None else [given])

    # A saved model keeps its last observations in `_last_obs`, but `load` with an environment drops them. Under
    # VecNormalize the raw ones are in `_last_original_obs`, which is not dropped.
    has_last_observations = model._last_obs is not None
    if has_last_observations and not normalizers:
        last_seen = model._last_obs
    else:
        last_seen = model._last_original_obs

    change = _first_change(layers, last_seen)
    if change:
        raise InputError(f"{change} this model's observations: {_AS_FUNCTION}")
    were_observations_dropped = model.num_timesteps > 0 and not has_last_observations
    has_used_normalizer = any(map(_has_statistics, normalizers))  # It is taken to be the one from training.
    if given is None and were_observations_dropped and not has_used_normalizer:
        raise unknown_change(
            "this model was loaded with an environment or given a new one, so it has dropped the observations that "
            "would show whether they were changed in training"
        )
    # Every game's observation is a flat array between 0 and 1.
    if isinstance(last_seen, dict) or (last_seen is not None and not _lie_between_0_and_1(last_seen)):
        raise unknown_change("this model was trained on changed observations")

    # The function holds no VecNormalize: that holds the environment, and once unpickled, it cannot be pickled again.
    statistics = [(_moments_of(normalizer), normalizer.epsilon, normalizer.clip_obs) for normalizer in normalizers]
    function = partial(_normalized, statistics) if statistics else None
    return Preprocessing(function, deepcopy(last_seen))


def _lie_between_0_and_1(observations: np.ndarray) -> bool:
    is_within = (observations >= 0) & (observations <= 1)
    return bool(is_within.all())


def _normalizers(layers: Sequence[_Layer]) -> list[VecNormalize]:
    """Return the layers that normalize observations, from the inside out."""
    return [layer for layer in reversed(layers) if isinstance(layer, VecNormalize) and layer.norm_obs]


def _moments_of(normalizer: VecNormalize) -> RunningMeanStd:
    # It is a dict only where the observations are, and no model that was trained on those plays here.
    return normalizer.obs_rms  # type: ignore[return-value]


def _has_statistics(normalizer: VecNormalize) -> bool:
    """Tell whether it has seen more observations than those of one `reset`."""
    return _moments_of(normalizer).count >= normalizer.num_envs + 1


def _normalized(statistics: list[_Statistics], observations: np.ndarray) -> np.ndarray:
    for moments, epsilon, clip in statistics:
        if observations.shape[1:] == moments.mean.shape:  # Otherwise the policy raises a clearer error.
            standardized = (observations - moments.mean) / np.sqrt(moments.var + epsilon)
            observations = np.clip(standardized, -clip, clip)
    return observations


def _inner_layer(layer: _Layer) -> _Layer | None:
    if isinstance(layer, VecEnvWrapper):
        return layer.venv
    if isinstance(layer, DummyVecEnv):
        return layer.envs[0]
    if isinstance(layer, gymnasium.Wrapper):
        return layer.env
    return None


def _layers(env: _Layer | None) -> list[_Layer]:
    """List the wrappers from the outside in, and then the environment."""
    layers = []
    while env is not None:
        layers.append(env)
        env = _inner_layer(env)
    return layers


def _first_change(layers: list[_Layer], last_seen: _Observations | None) -> str | None:
    """Find the outermost wrapper, other than VecNormalize, that changes observations or may do so.

    Returns:
        The start of a sentence, such as "VecFrameStack changes".
    """
    for layer in layers:
        change = _change_by(layer, layers[-1], last_seen)
        if change:
            return change
    return None


def _change_by(layer: _Layer, core: _Layer, last_seen: _Observations | None) -> str | None:
    name = type(layer).__name__
    if isinstance(layer, vec_env.VecFrameStack):
        return f"{name} changes" if layer.stacked_obs.n_stack > 1 else None
    if isinstance(layer, vec_env.SubprocVecEnv):
        suspects = _suspects_in_workers(layer, last_seen)
        return f"{suspects[0]}, in a worker, may change" if suspects else None
    if not isinstance(layer, VecEnvWrapper | gymnasium.Wrapper) or type(layer) in _KNOWN_WRAPPERS:
        return None
    if not isinstance(core, LearnerVecEnv | SingleAgentEnv):  # No trial is possible: the last observations must tell.
        return None
    try:
        return f"{name} changes" if _changes_in_a_trial(layer, core) else None
    except Exception as error:
        return f"{name}, which cannot be tried ({error!r}), may change"


def _suspects_in_workers(env: vec_env.SubprocVecEnv, last_seen: _Observations | None) -> list[str]:
    """Name the unknown wrappers in other processes, which cannot be tried.

    None is suspect if `last_seen` equals the workers' unwrapped observations. Nor is any if the workers have ended or
    run another environment: the checks of the last observations are then all that is left.
    """
    try:
        if env.closed or not env.has_attr("set_opponent"):  # Our environments have it.
            return []
        names = set()
        for text in env.env_method("__str__"):  # such as "<Monitor<SingleAgentEnv<throwdown/Pairing-v0>>>"
            names.update(re.findall(r"<(\w+)", text))
        if last_seen is not None:
            shown = [observed["observation"] for observed in env.env_method("observe")]
            if not isinstance(last_seen, dict) and np.array_equal(last_seen, shown):
                return []
    except (OSError, EOFError):  # The workers have ended.
        return []
    known_names = {wrapper.__name__ for wrapper in _KNOWN_WRAPPERS} | {SingleAgentEnv.__name__, "throwdown"}
    return sorted(names - known_names)


def _copy_around(wrapper: _Wrapper, core: _Layer, new_env: _Layer) -> _Wrapper:
    """Copy a wrapper, with `new_env` in place of all that lies inside it.

    The copy is made by hand, since `deepcopy` fails on a VecEnvWrapper, and on its `class_attributes`.
    """
    copy = object.__new__(type(wrapper))
    class_attributes = vars(wrapper).get("class_attributes")
    replacements = {  # `deepcopy` takes these for copies that it has already made.
        id(wrapper): copy,
        id(_inner_layer(wrapper)): new_env,
        id(core): new_env,
        id(class_attributes): class_attributes,
    }
    vars(copy).update(deepcopy(vars(wrapper), replacements))
    return copy


def _changes_in_a_trial(wrapper: VecEnvWrapper | gymnasium.Wrapper, core: LearnerVecEnv | SingleAgentEnv) -> bool:
    """Play a copy of the wrapper on a new environment, since its class does not tell what it changes."""
    game = core._learner.game.name
    bare: LearnerVecEnv | SingleAgentEnv
    wrapped: VecEnv
    if isinstance(wrapper, VecEnvWrapper):
        bare = make_sb3_env(game, wrapper.num_envs, seed=0)
        wrapped = _copy_around(wrapper, core, bare)
    else:
        bare = SingleAgentEnv(game)
        copy = _copy_around(wrapper, core, bare)
        wrapped = DummyVecEnv([lambda: copy])
    wrapped.seed(0)
    observations: Any = wrapped.reset()  # A wrapper may make anything of them.
    for _ in range(_TRIAL_STEPS):
        if not np.array_equal(observations, bare._learner.observations()):
            return True
        first_legal_actions = bare._learner.action_masks().argmax(1)
        observations = wrapped.step(first_legal_actions)[0]
    return False
