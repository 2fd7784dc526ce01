"""This package measures agents: in matches, in tournaments, and by their exact distance from perfect play.

docs/terms.md defines the words, such as GAME, AGENT, deal and view. In short:

- An AGENT is a built-in name, a file, `file.py:name`, or a policy. A *mixture* draws one of its *members* for each
  game. A *text agent*, such as a language model, is asked in words.
- The deal of `matchup` and `sealed` is a *table* of payoffs. *Drawn tables* are sampled at random, one for each deal.
- Memory's *stall rule* ends a game that has gone on for too long without a pair.
- A seat's *return* is the sum of its rewards. Its *score* decides who wins: that is its *points*, such as pairs, or in
  a game on a table its payoff.
"""
