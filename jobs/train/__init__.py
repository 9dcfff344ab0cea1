"""Stage 4: a snapshot to `predictions` and a registered version."""
