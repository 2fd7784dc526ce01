"""The kernels that run linear layers in vector registers give what a matrix product does, at every width."""

import numpy as np
import pytest

from throwdown_env.core.kernels.compiling import flat, kernel, row
from throwdown_env.core.kernels.lanes import aligned_zeros, padded
from throwdown_env.core.kernels.layers import apply_to_row, apply_to_rows, as_layer

WIDTHS = [(1, 1), (3, 16), (17, 17), (40, 63), (9, 64), (70, 81), (5, 150)]  # around one and four sets of lanes


@kernel
def apply_one_by_one(layer, inputs, outputs, sources):
    for index in range(len(inputs)):
        apply_to_row(layer, row(inputs, index), row(outputs, index), flat(sources))


@kernel
def apply_together(layer, inputs, outputs, sources):
    apply_to_rows(layer, inputs, outputs)


@pytest.mark.parametrize("apply", [apply_one_by_one, apply_together])
@pytest.mark.parametrize("n_rows", [1, 5, 7])
@pytest.mark.parametrize(("n_inputs", "n_outputs"), WIDTHS)
def test_a_layer_is_a_matrix_product_and_writes_only_its_own_rows(apply, n_rows, n_inputs, n_outputs):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(n_inputs, n_outputs)).astype(np.float32)
    biases = rng.normal(size=n_outputs).astype(np.float32)
    inputs = rng.normal(size=(n_rows, n_inputs)).clip(min=0).astype(np.float32)
    room = aligned_zeros(n_rows + 1, padded(n_outputs))

    apply(as_layer(weights, biases), inputs, room[:n_rows], np.empty(n_inputs, np.uint32))

    np.testing.assert_allclose(room[:n_rows, :n_outputs], inputs @ weights + biases, atol=1e-4)
    assert not room[n_rows].any()
