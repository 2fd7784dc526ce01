"""What every game builds on: the interfaces, the registry, the kernels and the engine."""
