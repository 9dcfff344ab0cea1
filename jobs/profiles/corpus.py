"""Learns a corpus's usage from its commonest phrases, so that the driver's share is bounded."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec.jobs.profiles.groups import compared, groups
from whyrec.jobs.profiles.usage import Said, Spelt, Usage
from whyrec.jobs.text.word_classes import without_degree

PHRASES = 200_000
SAMPLED_MENTIONS = 500_000
"""About so many are enough to tell which features go with which items."""


def learn_usage(
    phrases: DataFrame, opinions: DataFrame, given_groups: Sequence[Sequence[str]]
) -> Usage:
    """`phrases` count the `opinions`."""
    latest, total = phrases.agg(F.max("latest"), F.sum("mentions")).collect()[0]
    usage = Usage(latest, total or 1)
    usage.learn_spellings(_commonest(phrases, Spelt))
    said = _commonest(phrases, Said)
    by_feature: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in said:
        by_feature[row.feature][without_degree(row.opinion)] += row.mentions
    sizes = Counter({feature: counts.total() for feature, counts in by_feature.items()})
    usage.groups = groups(by_feature, _items(opinions, compared(sizes), usage.total), given_groups)
    usage.learn_opinions(said)
    return usage


def _commonest[Row: (Spelt, Said)](phrases: DataFrame, row: type[Row]) -> list[Row]:
    """Added up by the fields that come before `mentions`."""
    first = row._fields.index("mentions")
    keys, sums = row._fields[:first], (F.sum(name).alias(name) for name in row._fields[first:])
    top = phrases.groupBy(*keys).agg(*sums).orderBy(F.desc("mentions"), *keys).limit(PHRASES)
    return list(map(row, *top.toArrow().to_pydict().values(), strict=True))


def _items(opinions: DataFrame, features: list[str], total: int) -> dict[str, Counter[str]]:
    """For each feature, the reviews of each item of a sample that mention it."""
    is_sampled = F.pmod(F.xxhash64("item_id"), total // SAMPLED_MENTIONS + 1) == 0
    rows = opinions.where(is_sampled & F.col("feature").isin(features))
    counts = rows.groupBy("feature", "item_id").agg(F.count_distinct("review_id")).toArrow()
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for feature, item, count in zip(*(each.to_pylist() for each in counts.columns), strict=True):
        found[feature][item] = count
    return found
