"""The sealed game's exact answers."""
