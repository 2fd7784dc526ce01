"""This package holds what the match-up game and the sealed game share: two teams, and a table of who beats whom.

Two captains pair their *members*, of whom each team has `n_pieces`. The *table* is n × n, and its entry (i, j) is the
chance that member i of `player_0` beats member j of `player_1`. A member's *status* says whether it is free, *put up*
(chosen for a pairing that is not yet made) or paired. Each game numbers its own statuses.

    table.py            start here: `TableGame`, and the table as its setting `matrix`
    rules.py            dealing, observing and paying, for the kernels
    jax_rules.py        dealing and points in JAX
    choosing.py         how deterministic agents break ties
    subsets.py          sets of members, for the solvers
    sampling.py         samples of tables, for the solvers
    table_network.py    the network `table`, which `torch_network.py` trains on `table_features.py`
    scene.py            the game as people read it, which `picture.py` paints
    text.py             the game as a language model reads it
    members.py          members' labels, and the names that people type
    advice.py           what `throwdown advise` does for either game
    files/              reading a table from a captain's spreadsheet
"""
