"""A module a publisher: which fields of its dumps hold which columns."""
