"""Training with masked PPO. Torch loads only for a network that needs it, once the run has been checked."""
