"""This script trains a recurrent network of your own on Memory without recall, and compares it with perfect play.

Run: python train/recurrent.py --game memory-solo-no-recall:n_rows=2,n_cols=3
"""

import argparse

import torch
from torch import Tensor, nn

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy
from throwdown_env.recurrent import MaskableRecurrentPolicy, MaskableRecurrentPPO

State = tuple[Tensor, ...]  # A GRU's hidden state has one part, where an LSTM's has two.


class GruPolicy(MaskableRecurrentPolicy):
    """This policy remembers with a GRU. Replace these three methods with your own network."""

    def build(self, size: int = 64, **_: object) -> None:
        assert self.observation_space.shape
        n_inputs = self.observation_space.shape[0]
        self.gru = nn.GRUCell(n_inputs, size)
        self.actor = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, self.n_logits))
        self.critic = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 1))

    def initial_state(self, n_envs: int) -> State:
        return (torch.zeros(n_envs, self.gru.hidden_size),)

    def unroll(self, observations: Tensor, state: State, starts: Tensor) -> tuple[Tensor, Tensor, State]:
        """Run over T steps of N environments. Return the logits, the values, and the last hidden state."""
        outputs = []
        for inputs, is_new_game in zip(observations, starts, strict=True):
            (hidden,) = self.restarted(state, is_new_game)
            hidden = self.gru(inputs, hidden)
            outputs.append(hidden)
            state = (hidden,)
        features = torch.stack(outputs)
        logits = self.actor(features)
        values = self.critic(features)[..., 0]
        return logits, values, state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="memory-solo-no-recall:n_rows=2,n_cols=3")
    parser.add_argument("--steps", type=int, default=800_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)  # Small networks gain nothing from more.
    env = td.make_sb3_env(args.game, n_envs=2048)
    model = MaskableRecurrentPPO(
        GruPolicy,
        env,
        n_steps=8,
        batch_size=4096,
        n_epochs=3,
        learning_rate=0.01,
        gamma=0.5,
        vf_coef=0.1,
        seed=args.seed,
    )
    model.learn(args.steps)

    evaluation = td.evaluate(args.game, as_policy(model))
    for match in evaluation.by_opponent:
        line = f"against {match.opponent or 'nobody'}: return {match.mean_return:+.3f}"
        if match.optimum is not None:
            line += f"; the best possible is {match.optimum:+.3f}"
        print(line)


if __name__ == "__main__":
    main()
