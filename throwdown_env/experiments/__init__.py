"""Many training runs: over seeds, and side by side."""
