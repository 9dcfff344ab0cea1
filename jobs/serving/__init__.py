"""From a champion to ranked items with reasons. Only `profiles` needs Spark."""
