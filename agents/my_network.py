"""This is a network of your own.

Try it: throwdown train pairing-hidden:n_pieces=3,deck_size=5 --self-play --network agents/my_network.py:MyNetwork
"""

from torch import Tensor, nn


class MyNetwork(nn.Module):
    """This network maps raw observations to a logit for each action, and a value."""

    def __init__(self, n_inputs: int, n_actions: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(n_inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.actor = nn.Linear(128, n_actions)
        self.critic = nn.Linear(128, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        logits = self.actor(hidden)
        values = self.critic(hidden)[:, 0]
        return logits, values
