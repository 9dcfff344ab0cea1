"""Learns a corpus's usage from its commonest phrases, so that the driver's share is bounded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec.jobs.profiles.groups import compared, groups
from whyrec.jobs.profiles.usage import Said, Spelt, Usage
from whyrec.jobs.text.word_classes import without_degree

PHRASES = 200_000
SAMPLED_MENTIONS = 500_000
"""About so many are enough to tell which features go with which items."""


def learn_usage(opinions: DataFrame, given_groups: Sequence[Sequence[str]]) -> Usage:
    latest, total = opinions.agg(F.max("day"), F.count("*")).collect()[0]
    usage = Usage(latest, max(total, 1))
    columns = _commonest(opinions, ["feature", "phrase"], *_positions())
    usage.learn_spellings(map(Spelt, *columns, strict=True))
    lowered = opinions.withColumn("opinion", F.lower("opinion"))
    is_attributive = _follows(F.col("opinion"))
    columns = _commonest(lowered, ["feature", "opinion", "polarity"], is_attributive)
    said = list(map(Said, *columns, strict=True))
    by_feature: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in said:
        by_feature[row.feature][without_degree(row.opinion)] += row.mentions
    sizes = Counter({feature: counts.total() for feature, counts in by_feature.items()})
    usage.groups = groups(by_feature, _items(opinions, compared(sizes), total), given_groups)
    usage.learn_opinions(said)
    return usage


def _positions() -> list[Column]:
    is_inside = ~F.col("sentence").startswith(F.col("phrase"))
    return [_follows(F.lit("the")), _follows(F.lit("this")) | _follows(F.lit("these")), is_inside]


def _follows(word: Column) -> Column:
    return F.lower("sentence").contains(F.concat_ws(" ", word, F.lower("phrase")))


def _commonest(rows: DataFrame, keys: list[str], *flags: Column) -> list[list[Any]]:
    """As columns: the keys, their number of rows, and the number with each flag."""
    flagged = (F.count_if(flag).alias(f"flag{number}") for number, flag in enumerate(flags))
    counts = rows.groupBy(*keys).agg(F.count("*").alias("rows"), *flagged)
    top = counts.orderBy(F.desc("rows"), *keys).limit(PHRASES).toArrow()
    return [column.to_pylist() for column in top.columns]


def _items(opinions: DataFrame, features: list[str], total: int) -> dict[str, Counter[str]]:
    """For each feature, the reviews of each item of a sample that mention it."""
    is_sampled = F.pmod(F.xxhash64("item_id"), total // SAMPLED_MENTIONS + 1) == 0
    rows = opinions.where(is_sampled & F.col("feature").isin(features))
    counts = rows.groupBy("feature", "item_id").agg(F.count_distinct("review_id")).toArrow()
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for feature, item, count in zip(*(each.to_pylist() for each in counts.columns), strict=True):
        found[feature][item] = count
    return found
