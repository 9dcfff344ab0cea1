"""What came out: the leaderboard, promotions and recommendations."""

import json
from collections.abc import Sequence
from hashlib import sha256
from itertools import groupby
from operator import itemgetter

from whyrec.report.queries import Row, select
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import LEADERBOARD, PROMOTIONS, RECOMMENDATIONS, REVIEWS

METRICS = {
    "ndcg": "NDCG@10",
    "recall": "Recall@10",
    "rmse": "RMSE, lower is better",
    "mae": "MAE, lower is better",
    "acc": "Feature accuracy",
    "div": "Feature overlap, lower is better",
    "rouge_l": "ROUGE-L",
    "bleu": "BLEU",
}
MAX_PROMOTIONS, MAX_MODELS, ITEMS, QUOTES = 8, 4, 3, 3


def leaderboard(warehouse: Warehouse) -> Row | None:
    """The latest comparison."""
    sql = """
        SELECT as_of, compared_at, protocol, model, metric, place, value, low, high, p_value, error
        FROM leaderboard WHERE compared_at = (SELECT max(compared_at) FROM leaderboard)
        ORDER BY place, model"""
    if not (rows := select(warehouse, LEADERBOARD, sql)):
        return None
    measured = [row for row in rows if row["value"] is not None]
    boards = {METRICS[name]: [r for r in measured if r["metric"] == name] for name in METRICS}
    return rows[0] | {
        "protocol": json.loads(rows[0]["protocol"]),
        "boards": {title: _on_one_axis(own) for title, own in boards.items() if own},
        "failures": [row for row in rows if row["error"]],
    }


def promotions(warehouse: Warehouse) -> list[Row]:
    sql = f"""
        SELECT model, version, outcome, reason, checks, decided_at, count(*) OVER () AS among
        FROM promotions ORDER BY decided_at DESC LIMIT {MAX_PROMOTIONS}"""
    return select(warehouse, PROMOTIONS, sql)


def samples(warehouse: Warehouse, preferred: Sequence[str]) -> dict[str, list[list[Row]]]:
    """The top of the same users' lists, by model."""
    sql = "SELECT DISTINCT model FROM recommendations ORDER BY model"
    served = [row["model"] for row in select(warehouse, RECOMMENDATIONS, sql)]
    models = [name for name in dict.fromkeys([*preferred, *served]) if name in served]
    users = _users(warehouse)
    return {name: _lists(warehouse, name, users) for name in models[:MAX_MODELS]}


def _users(warehouse: Warehouse) -> list[str]:
    """The keenest reviewer, and one by a hash: neither is picked for how good a list looks."""
    keenest = """
        SELECT user_id FROM reviews WHERE user_id IS NOT NULL
        GROUP BY user_id ORDER BY count(*) DESC, user_id LIMIT 1"""
    served = "SELECT DISTINCT user_id FROM recommendations WHERE rank = 1"
    everyone = [row["user_id"] for row in select(warehouse, RECOMMENDATIONS, served)]
    everyone.sort(key=lambda user: sha256(user.encode()).digest())
    return [row["user_id"] for row in select(warehouse, REVIEWS, keenest)] + everyone[:1]


def _lists(warehouse: Warehouse, model: str, users: Sequence[str]) -> list[list[Row]]:
    rows = warehouse.read(RECOMMENDATIONS, model=[model], user_id=users).to_pylist()
    rows.sort(key=lambda row: (users.index(row["user_id"]), row["rank"]))
    for row in rows:
        claims = groupby(row["evidence"], itemgetter("feature"))
        row["evidence"] = [next(own) for _, own in claims][:QUOTES]
    _date(warehouse, [quote for row in rows for quote in row["evidence"]])
    return [list(own)[:ITEMS] for _, own in groupby(rows, itemgetter("user_id"))]


def _date(warehouse: Warehouse, quotes: list[Row]) -> None:
    """Lists from before 0.3.0 hold quotes without their dates."""
    ids = [quote["review_id"] for quote in quotes if not quote["reviewed_on"]]
    rows = warehouse.read(REVIEWS, ["review_id", "reviewed_at"], review_id=ids).drop_null()
    days = {row["review_id"]: row["reviewed_at"].date() for row in rows.to_pylist()}
    for quote in quotes:
        quote["reviewed_on"] = quote["reviewed_on"] or days.get(quote["review_id"])


def _on_one_axis(rows: list[Row]) -> list[Row]:
    """Add where each value and the ends of its interval fall, from 0 to 1."""
    points = [
        [r["value"] if r[k] is None else r[k] for k in ("low", "value", "high")] for r in rows
    ]
    start, end = min(map(min, points)), max(map(max, points))
    scaled = [[(x - start) / (end - start) if end > start else 0.5 for x in own] for own in points]
    return [row | {"axis": axis} for row, axis in zip(rows, scaled, strict=True)]
