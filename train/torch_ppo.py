"""This script is masked PPO in one file of plain PyTorch, on the Gymnasium vector env.

Run: python train/torch_ppo.py [--game GAME] [--opponent AGENT] [--steps N] [--seed N]    (extra: torch)
"""

import argparse
from typing import NamedTuple

import gymnasium
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import throwdown_env as td
from throwdown_env.adapters.torch import as_policy

N_ENVS = 512
ROLLOUT_STEPS = 16
BATCH_SIZE = 1024
EPOCHS = 2
LEARNING_RATE = 3e-3  # It decays linearly to 0.
GAE_LAMBDA = 0.8
CLIP = 0.2
ENTROPY_WEIGHT = 0.01
MAX_GRADIENT_NORM = 0.5


class Rollout(NamedTuple):
    """A rollout holds what happened in all envs. Each field has the shape (steps, envs, ...)."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor  # of the actions
    rewards: Tensor
    dones: Tensor


def mlp(n_inputs: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, n_outputs))


def masked_distribution(logits: Tensor, masks: Tensor) -> Categorical:
    """Return the softmax over the legal actions."""
    return Categorical(logits=logits.masked_fill(masks == 0, -torch.inf), validate_args=False)


@torch.no_grad()
def collect(envs: td.VectorEnv, observations: Tensor, actor: nn.Module) -> tuple[Rollout, Tensor]:
    """Play on from these observations. Return the rollout, and the observations that follow it."""
    steps = []
    for _ in range(ROLLOUT_STEPS):
        masks = torch.tensor(envs.action_masks())
        distribution = masked_distribution(actor(observations), masks)
        actions = distribution.sample()
        next_observations, rewards, dones, _, _ = envs.step(actions.numpy())  # With no step limit, none is truncated.
        step = Rollout(
            observations=observations,
            masks=masks,
            actions=actions,
            log_probabilities=distribution.log_prob(actions),
            rewards=torch.tensor(rewards).float(),
            dones=torch.tensor(dones),
        )
        steps.append(step)
        observations = torch.tensor(next_observations)
    fields = [torch.stack(field_by_step) for field_by_step in zip(*steps, strict=True)]
    return Rollout(*fields), observations


def estimate_advantages(rollout: Rollout, values: Tensor) -> Tensor:
    """Return GAE, without discount. `values` has one more step than the rollout, for the observations that follow."""
    advantages = torch.zeros_like(values)
    for step in reversed(range(ROLLOUT_STEPS)):
        goes_on = ~rollout.dones[step]
        future = goes_on * (values[step + 1] + GAE_LAMBDA * advantages[step + 1])
        advantages[step] = rollout.rewards[step] + future - values[step]
    return advantages[:-1]


def learn(
    actor: nn.Module, critic: nn.Module, optimizer: torch.optim.Optimizer, rollout: Rollout, next_observations: Tensor
) -> None:
    """Make PPO's gradient steps on one rollout."""
    with torch.no_grad():
        values = critic(torch.cat([rollout.observations, next_observations[None]]))[..., 0]
    advantages = estimate_advantages(rollout, values)
    returns = advantages + values[:-1]

    # From here on, each step of each env is one row.
    observations = rollout.observations.flatten(0, 1)
    masks = rollout.masks.flatten(0, 1)
    actions = rollout.actions.flatten()
    old_log_probabilities = rollout.log_probabilities.flatten()
    advantages = advantages.flatten()
    returns = returns.flatten()

    for _ in range(EPOCHS):
        for rows in torch.randperm(len(actions)).split(BATCH_SIZE):
            inputs = observations[rows]
            distribution = masked_distribution(actor(inputs), masks[rows])
            ratios = (distribution.log_prob(actions[rows]) - old_log_probabilities[rows]).exp()
            normalised = (advantages[rows] - advantages[rows].mean()) / (advantages[rows].std() + 1e-8)
            surrogate = torch.min(ratios * normalised, ratios.clamp(1 - CLIP, 1 + CLIP) * normalised)
            value_loss = (critic(inputs)[:, 0] - returns[rows]) ** 2 / 2
            loss = value_loss - surrogate - ENTROPY_WEIGHT * distribution.entropy()

            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_([*actor.parameters(), *critic.parameters()], MAX_GRADIENT_NORM)
            optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--opponent", action="append", help="repeat it to draw one for each game")
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    env_id = "throwdown/Memory-v0" if args.game.startswith("memory") else "throwdown/Pairing-v0"
    # With same-step resets every step is a real move, so no row has to be left out of the loss.
    envs = gymnasium.make_vec(env_id, N_ENVS, game=args.game, opponent=args.opponent, autoreset_mode="SameStep")
    assert isinstance(envs, td.VectorEnv)
    first_observations, _ = envs.reset(seed=args.seed)
    observations = torch.tensor(first_observations)

    n_inputs = observations.shape[1]
    n_actions = envs.action_masks().shape[1]
    actor = mlp(n_inputs, n_actions)
    critic = mlp(n_inputs, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], LEARNING_RATE)

    for steps_done in range(0, args.steps, N_ENVS * ROLLOUT_STEPS):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - steps_done / args.steps)
        rollout, observations = collect(envs, observations, actor)
        learn(actor, critic, optimizer, rollout, observations)

    evaluation = td.evaluate(args.game, as_policy(actor), optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
