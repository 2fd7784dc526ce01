"""Each environment is a thin layer over the engine. `core/__init__.py` defines GAME, AGENT, view and the shapes.

The caller plays every seat in PettingZoo's two, `aec.GameEnv` and `parallel.ParallelGameEnv`. The caller is the one
*learner* of each game, against opponents, in Gymnasium's `single.SingleAgentEnv` and `vector.VectorEnv`, and in
`sb3.LearnerVecEnv`. These three build on `common.LearnerEnv`.
"""
