"""These modules give the match-up game's exact answers. Both captains see everything, and only the table is random.

    solver.py          the `Solver`: which search answers what, and on how many tables

Perfect play:
    margin_search.py   dynamic programming over the sets of members that are left, for the reward `margin`
    win_search.py      alpha-beta search, for the reward `win`
    values.py          the values of pairings, offers and openings for either reward, and the limits of size
    rounds.py          from an observation to the round at hand, and from its values to the actions'
    oracle.py          action values from observations: the oracle, and the agent `optimal`
    ranking.py         a captain's choices from the best to the worst, for `advise`

Best responses:
    positions.py       all positions of a game and the moves between them, which are the same on every table
    best_response.py   backward induction over those positions, against an agent's probabilities
    responders.py      the best response as a policy

A *member* is one of a team, except in `Player.members`, which are a mixture's *policies*. The *owner* is the captain of
the active member, and a pairing's *margin* is 2p − 1 for the team whose member wins it with the chance p.
"""
