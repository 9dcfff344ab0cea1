"""What may be said of each item: its reviews' mean, and the features that they agree on."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.shared.proper_names import name_features
from whyrec.models.data.item_words import GENERIC

MIN_REVIEWS = 3
QUOTES = 3
CLAIMS_PER_POLARITY = 40
QUOTE_LENGTH = 80
"""Sentences of about this many characters are quoted first: whole thoughts, but short ones."""


def item_profiles(
    reviews: DataFrame, items: DataFrame, mentions: DataFrame, unreviewed: DataFrame
) -> DataFrame:
    """For each item of `reviews`, which count at the cutoff, and each id in `unreviewed`."""
    summary = reviews.groupBy("item_id").agg(
        F.count("*").alias("reviews"),
        F.avg("rating").alias("mean_rating"),
        F.mode(F.try_element_at("context", F.lit("destination")), True).alias("destination"),
    )
    names = name_features(reviews, items, mentions)
    specific = mentions.where(~F.col("feature").isin(*GENERIC)).join(names, "feature", "anti")
    return (
        summary.unionByName(unreviewed.withColumn("reviews", F.lit(0)), allowMissingColumns=True)
        .join(items, "item_id", "left")
        .withColumn("destination", F.coalesce("destination", "city"))
        .drop("city")
        .join(_by_item(_claims(_of_items(specific, reviews))), "item_id", "left")
        .withColumn("is_open", F.coalesce("is_open", F.lit(True)))
        .withColumn("claims", F.coalesce("claims", F.array()))
    )


def with_evidence(profiles: DataFrame, reviews: DataFrame, mentions: DataFrame) -> DataFrame:
    """Add to each profile, for each of its claims, a sentence from each of a few reviews."""
    claim = ["item_id", "feature", "polarity"]
    claimed = profiles.select("item_id", F.inline("claims"))
    quote = F.struct("review_id", "feature", "polarity", "sentence").alias("quote")
    distance = F.abs(F.length("sentence") - QUOTE_LENGTH).alias("distance")
    place = F.row_number().over(Window.partitionBy(*claim).orderBy("best"))
    evidence = (
        _of_items(mentions, reviews)
        .join(claimed, claim, "semi")
        .groupBy(*claim, "review_id")
        .agg(F.min(F.struct(distance, quote)).alias("best"))
        .withColumn("place", place)
        .where(F.col("place") <= QUOTES)
        .groupBy("item_id")
        .agg(F.array_sort(F.collect_list("best"))["quote"].alias("evidence"))
    )
    quoted = profiles.join(evidence, "item_id", "left")
    return quoted.withColumn("evidence", F.coalesce("evidence", F.array()))


def _of_items(mentions: DataFrame, reviews: DataFrame) -> DataFrame:
    return mentions.join(reviews.select("review_id", "item_id"), "review_id")


def _claims(mentions: DataFrame) -> DataFrame:
    """The features that enough of an item's reviews, and two thirds of them, praise or fault."""
    sides = mentions.groupBy("item_id", "feature", "review_id").agg(
        F.bool_or(F.col("polarity") > 0).alias("praises"),
        F.bool_or(F.col("polarity") < 0).alias("faults"),
    )
    praises, faults = F.count_if("praises"), F.count_if("faults")
    agreeing = F.col("agreeing")
    return (
        sides.groupBy("item_id", "feature")
        .agg(
            F.when(praises > faults, 1).otherwise(-1).alias("polarity"),
            F.greatest(praises, faults).alias("agreeing"),
            F.count("*").alias("mentioning"),
            (praises + faults).alias("votes"),  # a review that takes both sides votes twice
        )
        .where(agreeing >= MIN_REVIEWS)
        .where(3 * agreeing >= 2 * F.greatest("mentioning", "votes"))
    )


def _by_item(claims: DataFrame) -> DataFrame:
    most_agreed = [F.desc("agreeing"), F.col("feature")]
    place = F.row_number().over(Window.partitionBy("item_id", "polarity").orderBy(*most_agreed))
    claim = F.struct("feature", "polarity", "agreeing", "mentioning").alias("claim")
    ordered = F.array_sort(F.collect_list(F.struct(-F.col("agreeing"), claim)))
    return (
        claims.withColumn("place", place)
        .where(F.col("place") <= CLAIMS_PER_POLARITY)
        .groupBy("item_id")
        .agg(ordered["claim"].alias("claims"))
    )
