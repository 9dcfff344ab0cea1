"""Fitting: the gradient loop, its checkpoints, and alternating least squares."""
