"""These modules give the sealed game's exact answers. Both captains choose at once, so perfect play must mix.

    solver.py          the `Solver`: which search answers what, and on how many tables
    rounds.py          backward induction over the rounds, and the payoffs within one, which both searches share
    positions.py       observations in groups that can be solved together

Perfect play:
    values.py          the value of a table, with each choice solved as a matrix game
    stages.py          the matrix game at hand in any position
    oracle.py          from its options to single actions: the oracle, and the agents `optimal` and `maximin`
    matrix_games.py    zero-sum matrix games in batches
    simplex.py         the simplex method for one of them
    double_double.py   arithmetic with twice the digits, for when that method fails in float64

Best responses:
    behaviour.py       an agent's behavioural strategy, from its answers to every observation
    best_response.py   backward induction over the responder's information states
    responders.py      the best response as a policy

A *member* is one of a team, except in `Player.members`, which are a mixture's *policies*. A *mix* is a mixed strategy
of one matrix game, and an *option* is one of its rows or columns: a defender, a pair of attackers, or whom to meet. A
*meeting* is the 2 × 2 game of whom the two defenders meet. Each search has its own limit on the size of a team.
"""
