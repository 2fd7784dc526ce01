"""Masked PPO in one file of plain PyTorch, on the Gymnasium vector env.

Run: python train/torch_ppo.py [--game GAME] [--opponent AGENT] [--steps N] [--seed N]    (extra: torch)
"""

import argparse
from typing import Any

import gymnasium
import torch
from torch import nn

import throwdown_env as td
from throwdown_env.adapters.torch import as_policy

N_ENVS, ROLLOUT_STEPS, BATCH_SIZE, EPOCHS = 512, 16, 1024, 2
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_WEIGHT = 3e-3, 0.8, 0.2, 0.01


def mlp(n_inputs: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, n_outputs))


def masked(logits: torch.Tensor, masks: torch.Tensor) -> torch.distributions.Categorical:
    return torch.distributions.Categorical(logits=logits.masked_fill(masks == 0, -torch.inf), validate_args=False)


@torch.no_grad()
def collect(envs: Any, observation: torch.Tensor, actor: nn.Module) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Observations, masks, actions, their log-probabilities, rewards and ends, each (steps, envs, ...)."""
    steps = []
    for _ in range(ROLLOUT_STEPS):
        masks = torch.tensor(envs.action_masks())
        choice = masked(actor(observation), masks)
        actions = choice.sample()
        following, rewards, ends, _, _ = envs.step(actions.numpy())
        steps.append(
            (observation, masks, actions, choice.log_prob(actions), torch.tensor(rewards).float(), torch.tensor(ends))
        )
        observation = torch.tensor(following)
    return [torch.stack(column) for column in zip(*steps, strict=True)], observation


def advantages_of(values: torch.Tensor, rewards: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    advantages = torch.zeros_like(values)
    for step in reversed(range(ROLLOUT_STEPS)):
        future = ~ends[step] * (values[step + 1] + GAE_LAMBDA * advantages[step + 1])
        advantages[step] = rewards[step] + future - values[step]
    return advantages[:-1]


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
    envs: Any = gymnasium.make_vec(env_id, N_ENVS, game=args.game, opponent=args.opponent, autoreset_mode="SameStep")
    observation = torch.tensor(envs.reset(seed=args.seed)[0])
    actor, critic = mlp(observation.shape[1], envs.single_action_space.n), mlp(observation.shape[1], 1)
    weights = [*actor.parameters(), *critic.parameters()]
    optimizer = torch.optim.Adam(weights, LEARNING_RATE)

    for steps_done in range(0, args.steps, N_ENVS * ROLLOUT_STEPS):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - steps_done / args.steps)
        (observations, masks, actions, log_probabilities, rewards, ends), observation = collect(
            envs, observation, actor
        )
        with torch.no_grad():
            values = critic(torch.cat([observations, observation[None]]))[..., 0]
        advantages = advantages_of(values, rewards, ends)
        columns = (observations, masks, actions, log_probabilities, advantages, advantages + values[:-1])
        for rows in torch.cat([torch.randperm(N_ENVS * ROLLOUT_STEPS) for _ in range(EPOCHS)]).split(BATCH_SIZE):
            inputs, mask, action, before, advantage, target = (column.flatten(0, 1)[rows] for column in columns)
            choice = masked(actor(inputs), mask)
            ratio = (choice.log_prob(action) - before).exp()
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            loss = (critic(inputs)[:, 0] - target) ** 2 / 2 - gain - ENTROPY_WEIGHT * choice.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(weights, 0.5)
            optimizer.step()

    for match in td.evaluate(args.game, as_policy(actor), optimum=False).by_opponent:
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {match.ci95[1] - match.mean_return:.3f}")


if __name__ == "__main__":
    main()
