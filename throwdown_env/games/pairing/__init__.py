"""The pairing game."""
