"""From a model to ranked items with reasons. Nothing here needs Spark."""
