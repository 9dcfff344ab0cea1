"""Records to the tables' rows, as Spark's workers make them. Nothing here imports Spark."""
