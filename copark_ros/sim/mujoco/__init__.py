"""A second simulator, whose physics and pictures are MuJoCo's. No shipped weight has been trained on it."""

import os

# Both are read when the libraries load. `eval` already runs a process on each core.
os.environ.setdefault("MUJOCO_GL", "osmesa")
os.environ.setdefault("LP_NUM_THREADS", "0")
