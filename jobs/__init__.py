"""The stages: DataFrame transforms under a thin read-check-write."""
