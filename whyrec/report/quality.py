"""The stored reviews: how many, how complete, and how they are spread."""

from whyrec.report.queries import Row, select
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import MENTIONS, REVIEWS

MAX_YEARS = 24


def reviews(warehouse: Warehouse) -> Row | None:
    totals = """
        SELECT count(*) AS total, count(DISTINCT user_id) AS users,
            count(DISTINCT item_id) AS things, avg(rating) AS mean_rating,
            count(user_id) AS signed, count(reviewed_at) AS dated,
            count(nullif(text, '')) AS with_text
        FROM reviews"""
    stars = """
        SELECT CAST(round(rating) AS INT) AS label, count(*) AS size FROM reviews GROUP BY 1"""
    years = """
        SELECT date_part('year', reviewed_at) AS label, count(*) AS size
        FROM reviews WHERE reviewed_at IS NOT NULL GROUP BY 1"""
    opinions = "SELECT count(*) AS mentions, count(DISTINCT review_id) AS opinionated FROM mentions"
    found = select(warehouse, REVIEWS, totals)
    if not found or not found[0]["total"]:
        return None
    by_stars, by_year = (_sizes(select(warehouse, REVIEWS, sql)) for sql in (stars, years))
    span = range(min(by_year, default=1), max(by_year, default=0) + 1)[-MAX_YEARS:]
    (mentions,) = select(warehouse, MENTIONS, opinions) or [{"mentions": 0, "opinionated": 0}]
    return {
        **found[0],
        **mentions,
        "stars": {star: by_stars.get(star, 0) for star in range(5, 0, -1)},
        "years": {year: by_year.get(year, 0) for year in span},
    }


def _sizes(rows: list[Row]) -> dict[int, int]:
    return {int(row["label"]): row["size"] for row in rows}
