"""The one definition of the reviews that count at a cutoff, in SQL for Spark and for delta-rs."""

from datetime import date

from whyrec.dates import cutoff

# A user's later review of an item replaces the earlier. Undated ones cannot be ordered, so each
# context keeps its own, and anonymous ones replace nothing.
_OCCASION = """
    CASE WHEN user_id IS NULL THEN review_id END,
    CASE WHEN reviewed_at IS NULL THEN array_sort(map_entries(context)) END
"""


def counted_at(as_of: date, reviews: str = "reviews") -> str:
    """A subquery of the table `reviews`: those that are undated or earlier, and not replaced."""
    return f"""(
        SELECT * FROM (
            SELECT *, row_number() OVER (
                PARTITION BY user_id, item_id, {_OCCASION}
                ORDER BY reviewed_at DESC NULLS LAST, review_id DESC
            ) AS recency
            FROM {reviews}
            WHERE reviewed_at IS NULL OR reviewed_at < '{cutoff(as_of).isoformat()}'
        ) WHERE recency = 1
    )"""
