"""Training on MaskablePPO. Torch loads only once a run has been checked and is about to start."""
