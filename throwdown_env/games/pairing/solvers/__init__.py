"""These modules give the pairing game's exact answers. `solver.py` decides which of them answers what.

`Pairing` in `../game.py` has the rules. In short, seat 0 *opens* by revealing the first *active* piece. Then come n − 1
*rounds*: one seat *offers* two pieces, one move each; the other *pairs* its active piece with one of them; and the one
left over becomes the active piece. The last two pieces meet without a choice. An action below n reveals the piece in
that slot, and n and n + 1 pair with the first and the second offered piece.

- A piece is its *rank*: its index in the sorted deck. It lies in a *slot* of its hand.
- A piece is *spent* once it is revealed, even while it is still on the table.
- A *place* is an index into a list that is named with it, such as a seat's unspent ranks or the two pieces of an offer.
- Both hands are *known* if they are open, fixed, or each the whole deck. Perfect play then needs no beliefs. Else they
  are *hidden*, and a seat's information state is the public history together with its own hand.

Perfect play:

- With known hands, `minimax.py` solves all deals at once, and `margin_table.py` looks positions up in its result.
- With hidden hands, `equilibrium.py` runs CFR on the tree of `public_tree.py`, and `tree_table.py` looks positions up.
- `optimal.py` plays from either table, and `oracle.py` values every action.

The best response. The *agent* is the one that is exploited, and the *responder* plays against it:

- `best_response.py` chooses one of three searches. They ask the agent through `exploited.py`, and share `searching.py`.
- `engine_search.py` suits any agent. It starts from `engine_histories.py`, and merges by `transpositions.py`.
- `mixture_search.py` is faster against a mixture, if hands are known.
- `hidden_search.py` is faster if hands are hidden. It works with `hidden_answers.py` and `hidden_sums.py`.
- A search can record its moves through `plan_builder.py`, as the plan of `plan.py`. `responder.py` plays that.
- `estimate.py` learns a response where the game is too large for any search.

For all of them, `subsets.py` numbers hands, `rows.py` reads state rows, and `known_rows.py` makes those from
observations.
"""
