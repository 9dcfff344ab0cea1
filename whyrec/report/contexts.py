"""Each context's features, from the latest snapshot."""

from itertools import groupby
from operator import itemgetter

from whyrec.report.queries import Row, select
from whyrec.settings import Settings
from whyrec.storage.snapshot import Snapshot, snapshot_name
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FEATURE_WEIGHTS

MAX_CATEGORIES, MAX_CONTEXTS, MAX_FEATURES = 8, 12, 8


def features(warehouse: Warehouse, settings: Settings) -> Row | None:
    """The categories that tell features apart come first, each with its largest contexts."""
    if not (snapshot := _latest(warehouse, settings)):
        return None
    rows = select(warehouse, FEATURE_WEIGHTS, _query(snapshot))
    categories = [_category(name, list(own)) for name, own in groupby(rows, itemgetter("category"))]
    categories.sort(key=lambda category: not category["is_distinctive"])
    return {"as_of": snapshot.as_of, "categories": categories[:MAX_CATEGORIES]}


def _latest(warehouse: Warehouse, settings: Settings) -> Snapshot | None:
    """An experiment's is shown only where there is none with these settings."""
    return max(
        Snapshot.all(warehouse),
        key=lambda each: (each.name == snapshot_name(settings, each.as_of), each.as_of),
        default=None,
    )


def _query(snapshot: Snapshot) -> str:
    """`lift` is a feature's share of the context's praise over its share of the others'."""
    return f"""
        WITH shares AS (
            SELECT category, context, feature, support, weight, rank, is_distinctive,
                sum(support) OVER (PARTITION BY category, context) AS context_support,
                sum(support) OVER (PARTITION BY category, feature) AS feature_support,
                sum(support) OVER (PARTITION BY category) AS category_support
            FROM feature_weights WHERE snapshot = '{snapshot.name}'
        ), placed AS (
            SELECT category, context, feature, support, is_distinctive,
                1.0 * support / context_support * (category_support - context_support)
                    / nullif(feature_support - support, 0) AS lift,
                row_number() OVER (
                    PARTITION BY category, context ORDER BY is_distinctive DESC, rank
                ) AS place,
                dense_rank() OVER (
                    PARTITION BY category ORDER BY context_support DESC, context
                ) AS size_rank
            FROM shares WHERE weight > 0
        )
        SELECT * FROM (
            SELECT *, max(size_rank) OVER (PARTITION BY category) AS among FROM placed
        ) WHERE place <= {MAX_FEATURES} AND size_rank <= {MAX_CONTEXTS}
        ORDER BY category, size_rank, is_distinctive DESC, support DESC, feature"""


def _category(name: str, rows: list[Row]) -> Row:
    return {
        "name": name,
        "contexts": {context: list(own) for context, own in groupby(rows, itemgetter("context"))},
        "among": rows[0]["among"],
        "is_distinctive": any(row["is_distinctive"] for row in rows),
    }
