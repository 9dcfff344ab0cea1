"""What a new file is expected to share with earlier files of its layout.

Each row can be valid while the feed is broken: a column turns null, or the scale shifts. These
expectations compare profiles: counts of reviews, of items, of each filled column, of stars and
of rejects by reason. That of a general table also names the columns that were read.
"""

from collections import Counter, defaultdict

OPTIONAL_COLUMNS = ("user_id", "title", "text", "reviewed_at")
COLUMN = "column "  # before a column's name in a profile
OFF_SCALE = "rating out of range"
MIN_REVIEWS = 20
# A few items' ratings may well differ from the rest: a bad hotel has no five stars.
MIN_RATINGS, MIN_ITEMS = 50, 5


class History:
    """The profiles of one layout's files. General tables are told apart by their columns."""

    def __init__(self) -> None:
        self._feeds: defaultdict[frozenset[str], Counter[str]] = defaultdict(Counter)

    def add(self, profile: Counter[str]) -> None:
        self._feeds[_columns(profile)].update(profile)

    def forerunners(self, new: Counter[str]) -> Counter[str]:
        """The files with the same columns or, failing them, with more: one may have vanished."""
        columns = _columns(new)
        wider = (profile for others, profile in self._feeds.items() if others > columns)
        return self._feeds.get(columns) or sum(wider, Counter[str]())


def _columns(profile: Counter[str]) -> frozenset[str]:
    return frozenset(name for name in profile if name.startswith(COLUMN))


def drift(new: Counter[str], history: Counter[str]) -> str | None:
    """How a file departs from its forerunners, if it does."""
    if min(new["reviews"], history["reviews"]) < MIN_REVIEWS:
        return None
    for column in OPTIONAL_COLUMNS:
        now, before = _share(new, column), _share(history, column)
        if before >= 0.9 and now <= 0.1:
            return f"{column} turned null: {now:.0%} of its reviews have one, {before:.0%} before"
    if all(
        each["reviews"] >= MIN_RATINGS and each["items"] >= MIN_ITEMS for each in (new, history)
    ):
        return (shift := _shift(new, history)) and f"the rating scale has shifted: {shift}"
    return None


def _shift(new: Counter[str], history: Counter[str]) -> str | None:
    if not new["5 stars"] and (before := _share(history, "5 stars")) >= 0.15:
        return f"no review has 5 stars, where {before:.0%} had before"
    if _share(new, OFF_SCALE) >= _share(history, OFF_SCALE) + 0.15:
        return f"{new[OFF_SCALE]:,} ratings are out of range"
    if abs(_mean(new) - _mean(history)) > 1:
        return f"the mean rating is {_mean(new):.1f}, where it was {_mean(history):.1f}"
    return None


def _share(profile: Counter[str], name: str) -> float:
    return profile[name] / profile["reviews"]


def _mean(profile: Counter[str]) -> float:
    return sum(stars * _share(profile, f"{stars} stars") for stars in range(1, 6))
