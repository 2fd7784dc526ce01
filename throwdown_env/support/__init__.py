"""Plumbing that knows nothing of games: files, signals, progress, tables and limits."""
