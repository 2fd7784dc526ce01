"""These kernels do the sums and maxima of `hidden_search.py`, without the large arrays that NumPy would need between.

`reach` is (histories, the agent's hands). The agent's `probabilities` are (nodes, its hands, legal actions), and
`node_of` gives each history's node.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row, scratch
from throwdown_env.games.pairing.solvers.public_tree import expected_payoff


@kernel
def spread_over_reveals(
    reach: np.ndarray, probabilities: np.ndarray, node_of: np.ndarray, leads_to: np.ndarray, reach_after: np.ndarray
) -> None:
    """Write each hand's reach, times the probability of each reveal, into the column that the reveal leads to."""
    for history in range(len(reach)):
        for hand in range(len(leads_to)):
            for reveal in range(leads_to.shape[1]):
                probability = probabilities[node_of[history], hand, reveal]
                row(reach_after, history)[leads_to[hand, reveal]] = reach[history, hand] * probability


@kernel
def find_best_reveals(
    values_after: np.ndarray, leads_to: np.ndarray, values: np.ndarray, best_reveals: np.ndarray
) -> None:
    """Find the first best reveal of each history and hand, from the columns of `values_after` that they lead to."""
    for history in range(len(values_after)):
        for hand in range(len(leads_to)):
            highest = -np.inf
            best = 0
            for reveal in range(leads_to.shape[1]):
                value = row(values_after, history)[leads_to[hand, reveal]]
                best = reveal if value > highest else best
                highest = max(highest, value)
            row(values, history)[hand] = highest
            row(best_reveals, history)[hand] = best


@kernel
def _find_option_values(
    reach: np.ndarray,
    tables: np.ndarray,
    options: np.ndarray,
    node_of: np.ndarray,
    probabilities: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the result of `weigh_options` into `values`. Empty `probabilities` mean that the responder chooses."""
    agent_chooses = len(probabilities) > 0
    n_agent_hands = reach.shape[1]
    n_hands = values.shape[1]
    option_reach = scratch(n_agent_hands, np.float64)
    for history in range(len(reach)):
        node = node_of[history]
        out = row(values, history)
        for option in range(options.shape[1]):
            table = row(tables, row(options, node)[option])
            for agent_hand in range(n_agent_hands):
                probability = row(probabilities, node)[2 * agent_hand + option] if agent_chooses else 1.0
                option_reach[agent_hand] = row(reach, history)[agent_hand] * probability
            for hand in range(n_hands):
                value = expected_payoff(option_reach, n_agent_hands, table, hand, n_hands)
                if option == 0:
                    out[hand] = value
                elif agent_chooses:
                    out[hand] += value
                else:
                    out[hand] = max(out[hand], value)


def weigh_options(
    reach: np.ndarray,
    tables: np.ndarray,
    options: np.ndarray,
    node_of: np.ndarray,
    probabilities: np.ndarray | None = None,
) -> np.ndarray:
    """Return each history's `reach @ table`, where `options` lists the tables that its node has a choice of.

    The responder takes the best for each of its hands. With `probabilities`, it is the agent that chooses between two.
    """
    n_hands = tables.shape[-1]
    flat_tables = tables.reshape(-1, reach.shape[1] * n_hands)
    flat_probabilities = np.empty((0, 0))
    if probabilities is not None:
        flat_probabilities = probabilities.reshape(len(probabilities), -1)
    values = np.empty((len(reach), n_hands))
    _find_option_values(np.ascontiguousarray(reach), flat_tables, options, node_of, flat_probabilities, values)
    return values


@kernel
def _add_rows(targets: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for index in range(len(targets)):
        for column in range(rows.shape[1]):
            row(sums, targets[index])[column] += rows[index, column]


def sum_rows(targets: np.ndarray, rows: np.ndarray, n_sums: int) -> np.ndarray:
    """Return `n_sums` sums, to which each row is added at its place in `targets`."""
    sums = np.zeros((n_sums, rows.shape[1]))
    _add_rows(np.ascontiguousarray(targets), rows, sums)
    return sums
