"""`grounded`: counts and vectors of what reviews say, weighed by three small learnt blends."""
