"""This part holds what knows nothing of games: files, signals, progress, tables, workers and users' code."""
