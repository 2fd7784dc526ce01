"""Training with masked PPO. Torch loads only once a run has been checked and is about to start."""
