"""Train a recurrent network of your own on Memory without recall, and compare it with perfect play.

Run: python train/recurrent.py --game memory-solo-no-recall:n_rows=2,n_cols=3
"""

import argparse
from typing import Any

import torch
from torch import nn

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy
from throwdown_env.recurrent import MaskableRecurrentPolicy, MaskableRecurrentPPO

State = tuple[torch.Tensor, ...]


class GruPolicy(MaskableRecurrentPolicy):
    """Replace these three methods with your own network."""

    def build(self, size: int = 64, **_: Any) -> None:
        assert self.observation_space.shape
        self.gru = nn.GRUCell(self.observation_space.shape[0], size)
        self.actor = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, self.n_logits))
        self.critic = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 1))

    def initial_state(self, n_envs: int) -> State:
        return (torch.zeros(n_envs, self.gru.hidden_size),)

    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        outputs = []
        for inputs, starting in zip(observations, starts, strict=True):
            state = (self.gru(inputs, self.restarted(state, starting)[0]),)
            outputs.append(state[0])
        hidden = torch.stack(outputs)
        return self.actor(hidden), self.critic(hidden)[..., 0], state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="memory-solo-no-recall:n_rows=2,n_cols=3")
    parser.add_argument("--steps", type=int, default=800_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)  # Small networks gain nothing from more.
    env = td.make_sb3_env(args.game, n_envs=2048)
    settings: dict[str, Any] = {"n_epochs": 3, "learning_rate": 0.01, "gamma": 0.5, "vf_coef": 0.1, "seed": args.seed}
    model = MaskableRecurrentPPO(GruPolicy, env, n_steps=8, batch_size=4096, **settings).learn(args.steps)
    for match in td.evaluate(args.game, as_policy(model)).by_opponent:
        best = "" if match.optimum is None else f"; the best possible is {match.optimum:+.3f}"
        print(f"against {match.opponent or 'nobody'}: return {match.mean_return:+.3f}{best}")


if __name__ == "__main__":
    main()
