"""Training runs side by side: `compare` and its report."""
