"""The two games: settings, rules, and what a seat sees. Numba loads when a game is first played."""
