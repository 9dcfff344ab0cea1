"""Stage 5: decides which version is the champion."""
