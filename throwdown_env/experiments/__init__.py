"""This part handles many runs: it records them, benchmarks them against stored baselines, and compares them."""
