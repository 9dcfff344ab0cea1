"""Stage 3: a snapshot's examples, feature weights, vocabulary and item profiles."""
