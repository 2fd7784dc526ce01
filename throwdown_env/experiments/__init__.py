"""This part handles many runs: it records them, benchmarks them against stored baselines, and compares them.

The manual's page of terms explains GAME, AGENT, deal and view. Three things describe a run:

- Its *keywords* are what a benchmark passes to the user's function. `benchmark` and `Identity` call them `settings`.
- Its *config* is what it records of its hyperparameters. In a benchmark, that starts as its keywords.
- Its *pooling key* is its config with its name, its budget and, in a benchmark, its task and the digests of its code.
  Runs with equal keys are seeds of one algorithm. Results show a key's items to the user as "settings".
"""
