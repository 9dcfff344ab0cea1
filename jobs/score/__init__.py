"""Stage 6: the champion to `recommendations` and `item_profiles`."""
