"""People and agents at one game: on a terminal, in a window or on film, and its record."""
