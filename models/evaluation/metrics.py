"""Measures of ratings, rankings and named features. One with nothing to measure is left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from whyrec.models.data.dataset import LIKED
from whyrec.models.evaluation.bootstrap import Floats, Measurement, mean

FeatureLists = Sequence[Sequence[str]]
Measurements = dict[str, Measurement]
LOWER_IS_BETTER = frozenset({"rmse", "mae", "div", "top_item_share"})
TOP = 10
DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)
KINDS_OF_USER = {
    "no_review": (0, 0),
    "one_review": (1, 1),
    "few_reviews": (2, 9),
    "many_reviews": (10, math.inf),
}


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
    """NDCG@10 and Recall@10, as means over the lists that have a liked item to find.

    `rows` has `user_id`, `item_id`, `rating`, the user's number of `earlier_reviews`, their `list`,
    and the destination that it was chosen `among`.
    """
    found: dict[tuple[str, int, str | None], dict[str, float]] = defaultdict(dict)
    for row in rows.filter(pc.field("rating") >= LIKED).to_pylist():
        gain = dict(zip(row["list"], DISCOUNTS, strict=False)).get(row["item_id"], 0.0)
        found[row["user_id"], row["earlier_reviews"], row["among"]][row["item_id"]] = gain
    if not found:
        return {}
    users, earlier, _ = map(np.array, zip(*found, strict=True))
    gains = [list(each.values()) for each in found.values()]
    ndcg = np.array([sum(each) / DISCOUNTS[: len(each)].sum() for each in gains])
    kinds = {kind: (earlier >= a) & (earlier <= z) for kind, (a, z) in KINDS_OF_USER.items()}
    return {
        "ndcg": mean(ndcg, users.tolist()),
        "recall": mean([np.count_nonzero(each) / len(each) for each in gains], users.tolist()),
        **{
            f"ndcg_{k}": mean(ndcg[own], users[own].tolist())
            for k, own in kinds.items()
            if own.any()
        },
    }


def variety(lists: Sequence[Sequence[str]], offered: int) -> Measurements:
    """How far the lists differ, and how much of the catalogue they reach."""
    if not (counts := np.array([*Counter(item for each in lists for item in each).values()])).any():
        return {}
    estimates = {
        "coverage": len(counts) / offered,
        "distinct_lists": len(set(map(tuple, lists))),
        "top_item_share": counts.max() / len(lists),
        "effective_items": counts.sum() ** 2 / (counts**2).sum(),  # inverse Simpson
    }
    return {name: Measurement.point(value, len(lists)) for name, value in estimates.items()}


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
