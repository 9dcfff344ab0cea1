"""Running on Spark: the session, its jars and JVM, clusters, and checked writes."""
