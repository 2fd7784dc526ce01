"""This part shows the games as text, seats language models as players, and makes data sets and rewards to train them.

A GAME is text such as `"memory:n_rows=2"`, and an AGENT is a name such as `"optimal"`, a file or a policy: see the
manual's page of terms. Each game's own wording is its `Text`, which `spec_of(game).text()` returns.
"""
