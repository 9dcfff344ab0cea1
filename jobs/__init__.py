"""The six stages, a folder each, and what they share. They meet only in tables and the registry."""
