"""Great Expectations: one suite a table, run before each write."""
