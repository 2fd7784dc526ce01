"""This package trains agents with masked PPO. Torch loads only for a network or a device that needs it.

A call of `train` passes through these modules:

- `entry` takes the arguments, and `config` checks them. With several seeds, `seeds` starts a worker for each.
- `single` prepares one run and its folder (`run_folder`). Then `loop` learns, measures (`measuring`) and saves.
- A `learner` makes the updates. That is `recurrent_learner`, or else `ppo`, which plays `rollouts` and feeds them to
  a `model`. PPO's loss is the model's: see `torch_model`, and for the same in NumPy, `mlp`.

A *point* is one measurement on the learning curve. The *distance* from perfect play is an exploitability or a regret.

Signals are deferred for a whole run. One acts, as a `KeyboardInterrupt`, only inside `interruptible`: during the
set-up, an update, a measurement or the callback, and never while the run's files are written. The run is then saved,
and the signal takes its usual course.

A run folder may come from anyone, so code that its files name is never loaded. To resume, the caller names it again.
"""
