"""`compare` tells users' networks apart by what they compute, and not by their names."""

import pytest

import throwdown_env as td

GAME = "pairing:n_pieces=2,deck_size=3"
CODE = """
import torch

class Net(torch.nn.Module):  # {comment}
    def __init__(self, n_inputs, n_actions):
        super().__init__()
        self.body, self.head = torch.nn.Linear(n_inputs, {width}), torch.nn.Linear({width}, n_actions + 1)
        torch.nn.init.zeros_(self.head.weight)

    def forward(self, observations):
        hidden = torch.{activation}(self.body(observations))
        outputs = self.head(torch.nn.functional.dropout(hidden, {dropout}, self.training))
        return outputs[:, 1:], outputs[:, 0]
"""


@pytest.mark.slow
def test_an_edited_network_is_another_and_a_moved_one_is_the_same(tmp_path):
    def run(seed, file="net.py", comment="", width=8, activation="relu", dropout=0.0, **more):
        (tmp_path / file).write_text(CODE.format(comment=comment, width=width, activation=activation, dropout=dropout))
        network, out = f"{tmp_path / file}:Net", tmp_path / "runs" / str(seed)
        td.train(GAME, opponent="max", network=network, steps=1, n_games=4, seed=seed, out=out, **more)

    run(0)
    run(1, comment="tidied")
    run(2, file="moved.py")
    run(3, width=9)
    run(4, activation="tanh")
    run(5)
    run(5, dropout=0.5, resume=True)  # It plays as before, but learns otherwise.
    run(1, resume=True)
    groups = td.compare(tmp_path / "runs").groups
    assert sorted(sorted(group.seeds) for group in groups) == [[0, 1, 2], [3], [4], [5]]
