"""Trains the weights that `whyrec.jobs.text.mentions` ships. See docs/tagger.md."""
