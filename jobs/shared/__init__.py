"""What several stages compute or read in the same way."""
