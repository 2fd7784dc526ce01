"""Each environment is a thin layer over the engine: PettingZoo's two, Gymnasium's two, and that for SB3."""
