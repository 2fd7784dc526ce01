"""`as_policy` measures a PyTorch network as it is, whatever it returns, whatever its dtype, and in TorchScript."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import throwdown_env as td
from throwdown_env.adapters.torch import as_policy
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

GAME = "pairing-hidden:n_pieces=3,deck_size=4"
WIDTH = resolve_game(GAME).layout.size
N_ACTIONS = resolve_game(GAME).n_actions
OBSERVATIONS = np.random.default_rng(0).integers(2, size=(6, WIDTH)).astype(np.float32)
MASKS = np.array([[1, 1, 0, 1, 0]] * 6, np.int8)


def linear(width=WIDTH, n_actions=N_ACTIONS):
    """Every dtype holds its weights and logits exactly."""
    layer = nn.Linear(width, n_actions, bias=False)
    weights = np.random.default_rng(1).integers(-4, 5, (n_actions, width)) / 4
    layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    return layer


class InNumpy:
    """The policy of a linear layer, without the adapter."""

    def __init__(self, layer):
        self.weights = layer.weight.detach().double().numpy().copy()

    def probabilities(self, observations, masks):
        exponentials = np.exp(observations @ self.weights.T) * masks
        return exponentials / exponentials.sum(1, keepdims=True)


EXPECTED = InNumpy(linear()).probabilities(OBSERVATIONS, MASKS)


def exploitability(policy, game=GAME):
    return td.exploit(game, policy).exploitability


@pytest.mark.parametrize(
    ("last", "output"), [(nn.Identity(), None), (nn.LogSoftmax(1), None), (nn.Softmax(1), "probabilities")]
)
def test_logits_and_both_kinds_of_probabilities_give_the_true_figure(last, output):
    policy = as_policy(nn.Sequential(linear(), last), output=output)
    assert exploitability(policy) == pytest.approx(exploitability(InNumpy(linear())), abs=1e-6)


@pytest.mark.parametrize(
    "network",
    [
        nn.Sequential(linear(), nn.Softmax(1)),
        lambda observations: linear()(observations).bfloat16().softmax(1).float(),
    ],
)
@pytest.mark.parametrize("measure", [td.exploit, td.evaluate, td.analyze])
def test_a_softmax_that_is_not_declared_is_refused_with_the_way_out(network, measure):
    with pytest.raises(InputError, match='If it ends in a softmax, pass as_policy output="probabilities"'):
        measure(GAME, as_policy(network))


def test_rows_that_sum_to_1_are_played_where_there_is_only_one_reading():
    rows = np.eye(N_ACTIONS, dtype=np.float32)
    masks = np.ones_like(rows)
    as_logits = torch.tensor(rows).softmax(1).numpy()
    assert as_policy(nn.Identity(), output="logits").probabilities(rows, masks) == pytest.approx(as_logits)
    assert (as_policy(nn.Identity(), deterministic=True).probabilities(rows, masks) == rows).all()
    policy = as_policy(nn.Identity())
    assert policy.probabilities(masks / N_ACTIONS, masks) == pytest.approx(masks / N_ACTIONS)
    with pytest.raises(InputError, match="may be probabilities or logits"):
        policy.probabilities(rows, masks)
    policy.probabilities(-rows, masks)  # No softmax returns these.
    assert policy.probabilities(rows, masks) == pytest.approx(as_logits)


@pytest.mark.parametrize(
    ("network", "output", "message"),
    [
        (linear(), "probabilities", "but the network returned -.* leave it out"),
        (lambda _: torch.tensor(1.0 - MASKS) / 2, "probabilities", "a probability of 0 to every legal action"),
        (linear(), "softmax", "Choose from: logits, probabilities"),
        (lambda observations: (observations, observations), None, "returned a tuple, not a tensor"),
    ],
)
def test_an_output_that_does_not_fit_is_refused(network, output, message):
    with pytest.raises(InputError, match=message):
        as_policy(network, output=output).probabilities(OBSERVATIONS, MASKS)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    "handed",
    [
        lambda layer: layer,
        lambda layer: lambda observations, weights={"first": layer.weight}: observations @ weights["first"].T,
        lambda layer: lambda observations: layer(observations.to(layer.weight.dtype)),
        torch.jit.script,
    ],
    ids=["module", "hidden", "converting", "script"],
)
def test_a_network_plays_in_any_dtype(dtype, handed):
    policy = as_policy(handed(linear().to(dtype)))
    assert policy.probabilities(OBSERVATIONS, MASKS) == pytest.approx(EXPECTED)


def test_a_policy_follows_its_network_into_another_dtype():
    layer = linear()
    policy = as_policy(layer)
    for dtype in (torch.float16, torch.float32):
        layer.to(dtype)
        assert policy.probabilities(OBSERVATIONS, MASKS) == pytest.approx(EXPECTED)


def traced_function(network):
    weights = network[0].weight.detach()
    return torch.jit.trace(lambda observations: observations @ weights.T, torch.zeros(1, WIDTH))


@pytest.mark.parametrize(
    "scripted",
    [
        torch.jit.script,
        lambda network: torch.jit.script(network).forward,
        lambda network: nn.Sequential(torch.jit.script(network)),
        lambda network: torch.jit.trace(network.eval(), torch.zeros(1, WIDTH)),
        lambda network: torch.jit.freeze(torch.jit.script(network.eval())),
        traced_function,
    ],
    ids=["script", "method", "part", "trace", "frozen", "function"],
)
def test_a_torchscript_policy_is_frozen_by_a_copy_and_by_a_pickle(scripted):
    network = nn.Sequential(linear(), nn.Dropout())
    policy = as_policy(scripted(network))
    assert policy.probabilities(OBSERVATIONS, MASKS) == pytest.approx(EXPECTED)
    copies = [deepcopy(policy), pickle.loads(pickle.dumps(policy))]
    network[0].weight.data.zero_()
    for copy in copies:
        assert copy.probabilities(OBSERVATIONS, MASKS) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("game", "view", "named"),
    [
        (GAME, {"history": True}, "history=true"),
        (f"{GAME},history=true", {"history": False}, "history=false"),
        ("memory-solo-no-recall:n_rows=2,n_cols=2,stall_limit=2", {"recall": True}, "recall=true"),
    ],
)
def test_a_network_for_another_view_is_told_which(game, view, named):
    seen = resolve_game(game).in_view(view)
    layer = linear(seen.layout.size, seen.n_actions)
    for policy in (as_policy(layer), as_policy(deepcopy(layer).double()), InNumpy(layer)):
        with pytest.raises(InputError, match=f"takes the {seen.layout.size} entries of the view {named}, ") as refusal:
            td.evaluate(game, policy, games=10)
        assert f"policy.view = {view}" in str(refusal.value)
    in_numpy = InNumpy(layer)
    in_numpy.view = view
    expected = td.evaluate(game, in_numpy, games=100).mean_return
    assert td.evaluate(game, as_policy(layer, view=view), games=100).mean_return == expected


@pytest.mark.parametrize("measure", [td.exploit, td.analyze])
def test_the_other_measures_name_the_view_too_and_invent_none(measure):
    with pytest.raises(InputError, match="the view history=true"):
        measure(GAME, as_policy(linear(resolve_game(GAME, history=True).layout.size)))
    with pytest.raises(InputError, match=r"^the policy Linear raised RuntimeError: .*shapes"):
        measure(GAME, as_policy(linear(WIDTH + 1)))


def test_the_arguments_are_checked():
    with pytest.raises(InputError, match="a module or a function"):
        as_policy(linear().state_dict())
    assert as_policy(linear(), deterministic="false").probabilities(OBSERVATIONS, MASKS).max() < 1
