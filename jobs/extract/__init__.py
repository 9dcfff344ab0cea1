"""Stage 2: the text of reviews to `mentions` and `documents`."""
