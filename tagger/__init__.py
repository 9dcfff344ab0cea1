"""Trains the weights that `whyrec.jobs.text.mentions` ships."""
