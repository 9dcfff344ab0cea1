"""Stage 7: the served tables to a folder or a SQL database."""
