"""An Airflow of the workspace's own."""
