"""The Python side of wick::GymEnvs. The program has its text compiled in."""
