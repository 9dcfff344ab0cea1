"""Where things are kept: Delta tables, snapshots, the MLflow registry and locks."""
