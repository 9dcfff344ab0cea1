"""A leaderboard: models tuned and measured on the same splits."""
