"""These modules find Memory's exact answers, for seats that remember every card.

Such a seat needs to know only how many pairs are unseen, half seen and known, and not where they lie. That makes the
game small enough for backward induction. Begin with `solver.py`, which decides what answers which question.

`games/memory/__init__.py` defines a *pass* and the *stall count*, and `games/memory/kinds.py` the *kinds* of cell.
A *single* is a known card whose partner is unseen. To *explore* is to turn an unseen card.

Perfect play:
    induction.py         the value of the game, and the best response to `greedy`, on a board of any size
    flip_values.py       from those values, what each kind of flip is worth in any position
    optimal_flips.py     the kernels that choose the best kind
    oracle.py            the oracle and the agent `optimal`, which use those two

The best response to any other agent:
    tables.py            the form in which the recursion takes an agent: its probabilities in every position
    probing.py           an exact table, from asking the agent about every position
    fitting.py           an estimated table, from watching the agent play, for `--estimate`
    recursion.py         the best response to a table, and the policies that play it
    recursion_kernel.py  its backward induction
    limits.py            the sizes up to which that is done

Both use `positions.py`, which reads the counts from state rows and from observations.
"""
