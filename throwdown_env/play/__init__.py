"""People and agents at one game: on a terminal, in a window or as a GIF, and its record."""
