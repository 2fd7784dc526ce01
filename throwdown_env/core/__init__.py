"""Every game builds on this part: the interfaces, the registry, the kernels and the engine.

These words are used throughout:

- A *GAME* is text that names a game and its settings, such as `"memory:n_rows=6,n_cols=6"`. It resolves to a `Game`.
  In the engine and the kernels, a `game` that is a number is the index of one game in a batch.
- An *AGENT* is anything that may stand for an agent: a name such as `"greedy"`, the path of an agent file, or a user's
  policy. `agents/` turns it into a `Player`. In `Batch` and `States`, the attribute `player` is the seat to move.
- A *view* says how much of the past an observation includes. It is given as flags, such as `{"history": True}`, or as
  the `Game` that has these flags.
- A *picker* is a strategy for the pairing game, as a plain function from piece values to the index of a piece.
- In shapes, N is the number of games, D the length of an observation, and A the number of actions.

A class that `OwnsArrays` leaves its `transient` attributes out of copies and pickles. Its `bind` makes them anew,
unless they are made on first use.
"""
