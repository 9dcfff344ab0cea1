"""Plain functions on review text."""
