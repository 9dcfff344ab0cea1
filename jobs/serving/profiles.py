"""What may be said of each item: its reviews' mean, and the features that they agree on."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.names import name_features
from whyrec.jobs.serving.wording import GENERIC

MIN_REVIEWS = 3
QUOTES = 3
CLAIMS_PER_POLARITY = 40
QUOTE_LENGTH = 80
"""Sentences of about this many characters are quoted first: whole thoughts, but short ones."""


def item_profiles(reviews: DataFrame, items: DataFrame, mentions: DataFrame) -> DataFrame:
    """One profile for each item of `reviews`, which are those that count at the cutoff."""
    summary = reviews.groupBy("item_id").agg(
        F.count("*").alias("reviews"),
        F.avg("rating").alias("mean_rating"),
        F.mode(F.try_element_at("context", F.lit("destination")), True).alias("destination"),
    )
    names = name_features(reviews, items, mentions)
    specific = mentions.where(~F.col("feature").isin(*GENERIC)).join(names, "feature", "anti")
    claims = _claims(specific.join(reviews.select("review_id", "item_id"), "review_id"))
    return (
        summary.join(items.select("item_id", "name", "is_open"), "item_id", "left")
        .join(_by_item(claims), "item_id", "left")
        .withColumn("is_open", F.coalesce("is_open", F.lit(True)))
        .withColumn("claims", F.coalesce("claims", F.array()))
    )


def _claims(mentions: DataFrame) -> DataFrame:
    """The features that enough of an item's reviews, and two thirds of them, praise or fault."""
    distance = F.abs(F.length("sentence") - QUOTE_LENGTH)
    quote = F.struct("review_id", "feature", "polarity", "sentence")
    # One row for each side that a review takes, so that rows can be counted as reviews.
    sides = mentions.groupBy("item_id", "feature", "review_id", "polarity").agg(
        F.min(F.struct(distance.alias("distance"), quote.alias("quote"))).alias("best")
    )
    totals = sides.groupBy("item_id", "feature").agg(
        F.count_distinct("review_id").alias("mentioning"),
        F.count_if(F.col("polarity") != 0).alias("votes"),
    )
    agreeing = F.col("agreeing")
    return (
        sides.where(F.col("polarity") != 0)
        .groupBy("item_id", "feature", "polarity")
        .agg(
            F.count("*").alias("agreeing"),
            F.slice(F.array_sort(F.collect_list("best")), 1, QUOTES)["quote"].alias("evidence"),
        )
        .where(agreeing >= MIN_REVIEWS)
        .join(totals, ["item_id", "feature"])
        # A review that both praises and faults a feature votes twice.
        .where(3 * agreeing >= 2 * F.greatest("mentioning", "votes"))
    )


def _by_item(claims: DataFrame) -> DataFrame:
    most_agreed = [F.desc("agreeing"), F.col("feature")]
    place = F.row_number().over(Window.partitionBy("item_id", "polarity").orderBy(*most_agreed))
    claim = F.struct("feature", "polarity", "agreeing", "mentioning", "evidence").alias("claim")
    ordered = F.array_sort(F.collect_list(F.struct(-F.col("agreeing"), claim)))
    return (
        claims.withColumn("place", place)
        .where(F.col("place") <= CLAIMS_PER_POLARITY)
        .groupBy("item_id")
        .agg(ordered["claim"].alias("claims"))
    )
