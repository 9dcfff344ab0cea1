"""Each context's features, from the latest snapshot."""

from itertools import groupby
from operator import itemgetter

from whyrec.report.queries import Row, select
from whyrec.settings import Settings
from whyrec.storage.snapshot import Snapshot, snapshot_name
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FEATURE_WEIGHTS

MAX_CATEGORIES, MAX_CONTEXTS, MAX_FEATURES = 8, 6, 6


def features(warehouse: Warehouse, settings: Settings) -> Row | None:
    """By category, the largest contexts that differ beyond chance. The others are only counted."""
    if not (snapshot := _latest(warehouse, settings)):
        return None
    sizes = f"""
        SELECT category AS name, count(DISTINCT context) AS size,
            count(DISTINCT CASE WHEN is_distinctive THEN context END) AS differing
        FROM feature_weights WHERE snapshot = '{snapshot.name}' GROUP BY 1 ORDER BY 1"""
    categories = select(warehouse, FEATURE_WEIGHTS, sizes)
    rows = select(warehouse, FEATURE_WEIGHTS, _query(snapshot))
    differing = [each for each in categories if each["differing"]][:MAX_CATEGORIES]
    return {
        "as_of": snapshot.as_of,
        "differing": [each | {"contexts": _contexts(each["name"], rows)} for each in differing],
        "alike": [each["name"] for each in categories if not each["differing"]],
    }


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
                sum(support) OVER (PARTITION BY category) AS category_support,
                bool_or(is_distinctive) OVER (PARTITION BY category, context) AS differs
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
            FROM shares WHERE differs AND (is_distinctive OR weight > 0)
        )
        SELECT * FROM placed WHERE place <= {MAX_FEATURES} AND size_rank <= {MAX_CONTEXTS}
        ORDER BY category, size_rank, is_distinctive DESC, support DESC, feature"""


def _contexts(category: str, rows: list[Row]) -> dict[str, list[Row]]:
    own = (row for row in rows if row["category"] == category)
    return {context: list(features) for context, features in groupby(own, itemgetter("context"))}
