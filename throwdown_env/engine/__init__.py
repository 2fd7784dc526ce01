"""Many games at once: check, step, deal again, and play the opponents."""
