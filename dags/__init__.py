"""Airflow DAGs: schedule and wiring only."""
