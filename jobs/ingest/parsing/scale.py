"""Whether a whole file's ratings can be stars from 1 to 5, where no setting states the scale."""

from collections.abc import Mapping

MAX_STRAYS = 0.03  # real dumps have about 1.5% of placeholders and slips, and those are mostly 0
MIN_ALL_ONES, MIN_ALL_LOW = 10, 50


def doubt(counts: Mapping[str, int]) -> str | None:
    """Why they cannot, given how often each rating is written."""
    ratings = [(float(rating), count) for rating, count in counts.items()]
    if not ratings or not _are_off(ratings):
        return None
    low, high = min(ratings)[0], max(ratings)[0]
    top = next((top for top in (1, 2, 3, 4, 10, 20, 50, 100) if high <= top), high)
    bottom = 10 if top == 50 else 0 if 0 <= low < 1 or top in (1, 100) else 1
    return (
        f"its ratings run from {low:g} to {high:g}, so its scale seems not to be 1 to 5. State the "
        f"scale in ingest.rating_scale, as in [{min(bottom, low):g}, {top:g}], or [1, 5] if it is"
    )


def _are_off(ratings: list[tuple[float, int]]) -> bool:
    size, high = sum(count for _, count in ratings), max(ratings)[0]
    above = sum(count for rating, count in ratings if rating > 5)
    below = sum(count for rating, count in ratings if rating < 1)
    if above > max(1, MAX_STRAYS * size) or above > size / 3:
        return True
    if high <= 1:  # likes, or shares
        return below > 0 or size >= MIN_ALL_ONES
    # A 0 among stars means "not rated", and one hotel may have many. Then some have 5 stars.
    starts_lower = high <= 4 and below > max(1, 2 * MAX_STRAYS * size)
    return starts_lower or (high <= 3 and len(ratings) > 1 and size >= MIN_ALL_LOW)
