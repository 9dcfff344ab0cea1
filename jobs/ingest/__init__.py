"""Stage 1: dumps to `reviews`, `items` and `rejects`."""
