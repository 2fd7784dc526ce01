"""A captain's table: reading it from a file, and what to play."""
