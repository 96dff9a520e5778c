"""Records the numbers that the Reference tests compare Wick with. ./run reference starts it."""

import os
import warnings

# TorchRL warns of targets without an updater, and nothing here trains. It reads this on import.
os.environ.setdefault("RL_WARNINGS", "0")
warnings.filterwarnings("ignore", "TorchRL support for torch")
