"""Files to records: archives, JSON, CSV and blocks of lines."""
