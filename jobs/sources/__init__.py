"""Readers for the layouts that dumps come in."""
