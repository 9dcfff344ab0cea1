"""What `whyrec.open` returns, and what it shares with the command line."""
