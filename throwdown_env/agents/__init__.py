"""This part leads from an AGENT, such as a name, an agent file or a user's code, to a checked `Player`.

`names.py` reads the text of an AGENT, `lookup.py` makes its player, and `consistency.py` and `views.py` try that.
`agent.py` puts these steps together. `core/__init__.py` defines AGENT, GAME, view and picker.

- A *policy* maps observations and masks to probabilities. It is *trusted* if the package wrote its methods, so that
  its answers need no check. It may still call a user's code, as the policy around a picker does.
- A `Player` seats a policy in many games, with a *slot* for each seat of each game. The package plays through players.
  Its `view` has the flags that its policy asks for, and `observed` is the `Game` with these flags.
- An `Agent` wraps a player for a user, who calls `act`.
"""
