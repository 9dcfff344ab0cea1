"""Layers and base classes that several models are built from."""
