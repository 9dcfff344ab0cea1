"""Metrics, and how a model is measured on them."""
