"""How each model's lists fared, night by night, beside the baseline's."""

from itertools import groupby
from operator import itemgetter

from whyrec.report.queries import Row, select
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import OUTCOMES

MAX_MODELS, NIGHTS = 4, 30
METRICS = ("ndcg", "recall", "baseline_ndcg", "baseline_recall")


def charts(warehouse: Warehouse) -> list[Row]:
    """The models that were judged last come first."""
    sql = f"""
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY model ORDER BY reviews_after DESC) AS age
            FROM outcomes
        ) WHERE age <= {NIGHTS} ORDER BY model, reviews_after"""
    rows = select(warehouse, OUTCOMES, sql)
    found = [_chart(list(own)) for _, own in groupby(rows, itemgetter("model"))]
    found.sort(key=lambda chart: chart["nights"][-1]["reviews_until"], reverse=True)
    return found[:MAX_MODELS]


def _chart(nights: list[Row]) -> Row:
    """Each night's `x` runs from 0 to 1 by time, so that a missed night leaves its gap."""
    users = sum(night["users"] for night in nights)
    times = [night["reviews_until"] for night in nights]
    start, span = min(times), max(times) - min(times)
    return {
        "model": nights[0]["model"],
        "nights": [n | {"x": (n["reviews_until"] - start) / span if span else 0.5} for n in nights],
        "top": max(max(night["ndcg"], night["baseline_ndcg"]) for night in nights) or 1,
        "users": users,
        **{m: sum(night[m] * night["users"] for night in nights) / users for m in METRICS},
    }
