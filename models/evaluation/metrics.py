"""Measures of ratings, rankings and named features. One with nothing to measure is left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from whyrec.models.evaluation.bootstrap import Floats, Measurement, mean

FeatureLists = Sequence[Sequence[str]]
Measurements = dict[str, Measurement]
LOWER_IS_BETTER = frozenset({"rmse", "mae", "div"})
TOP = 10
RELEVANT_STARS = 4
DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


def sign(metric: str) -> int:
    """Times this, more of `metric` is better."""
    return -1 if metric in LOWER_IS_BETTER else 1


def rmse(predicted: Tensor, actual: Tensor) -> float:
    return float((predicted - actual).double().square().mean().sqrt())


def rating_errors(errors: Floats, users: Sequence[str]) -> Measurements:
    if not users:
        return {}
    squared = mean(errors**2, users)
    return {"rmse": replace(squared, values=squared.values**0.5), "mae": mean(abs(errors), users)}


def ranking_quality(rows: pa.Table) -> Measurements:
    """NDCG@10 and Recall@10, as means over the lists that have a relevant item to find.

    `rows` has `user_id`, `item_id`, `rating`, and the columns of `item_ranks`.
    """
    lists: dict[tuple[str, str | None], dict[str, float]] = defaultdict(dict)
    for row in rows.filter(pc.field("rating") >= RELEVANT_STARS).to_pylist():
        is_hit = row["is_offered"] and row["item_rank"] <= TOP
        gain = DISCOUNTS[row["item_rank"] - 1] if is_hit else 0.0
        lists[row["user_id"], row["among"]][row["item_id"]] = gain
    if not lists:
        return {}
    users, gains = [user for user, _ in lists], [list(each.values()) for each in lists.values()]
    return {
        "ndcg": mean([sum(each) / DISCOUNTS[: len(each)].sum() for each in gains], users),
        "recall": mean([np.count_nonzero(each) / len(each) for each in gains], users),
    }


def feature_quality(
    named: FeatureLists, mentioned: FeatureLists, users: Sequence[str]
) -> Measurements:
    """CAESAR's ACC (Eq. 14), how many of the named features a review mentions, and its DIV."""
    hits = [len({*ours} & {*theirs}) for ours, theirs in zip(named, mentioned, strict=True)]
    found = {"acc": mean(hits, users)} if users else {}
    return found | ({"div": _diversity(named, users)} if len(users) > 1 else {})


def _diversity(named: FeatureLists, users: Sequence[str]) -> Measurement:
    """Eq. 15: how many features two lists share, on average. From counts, not from all pairs."""
    counts = Counter(feature for features in named for feature in set(features))
    shared = np.array([sum(counts[f] - 1 for f in set(each)) for each in named]) / (len(named) - 1)
    # Hoeffding's projection: a list is on either side of a pair, so it moves the mean twice.
    return mean(2 * shared - shared.mean(), users)
