"""A network of your own: raw observations in, a logit for each action and a value out.

Try it: throwdown train pairing-hidden:n_pieces=3,deck_size=5 --self-play --network agents/my_network.py:MyNetwork
"""

from torch import Tensor, nn


class MyNetwork(nn.Module):
    def __init__(self, n_inputs: int, n_actions: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(n_inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, n_actions), nn.Linear(128, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        return self.actor(hidden), self.critic(hidden)[:, 0]
