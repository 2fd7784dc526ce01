"""Many games at once: check actions, step, deal again, and play the opponents."""
