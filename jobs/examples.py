"""Which reviews count at a cutoff, and which of them are held out."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from whyrec.dates import cutoff
from whyrec.jobs.store import materialise
from whyrec.settings import FeatureSettings


def current_reviews(reviews: DataFrame, items: DataFrame, as_of: date) -> DataFrame:
    """The reviews that count at the cutoff, with their complete context and without their text."""
    undated, anonymous = F.col("reviewed_at").isNull(), F.col("user_id").isNull()
    occasion = F.when(anonymous, F.col("review_id")).when(
        undated, F.to_json(F.array_sort(F.map_entries("context")))
    )
    latest_first = Window.partitionBy("user_id", "item_id", occasion).orderBy(
        F.desc("reviewed_at"), F.desc("review_id")
    )
    text_hash = F.when(F.trim("text") != "", F.xxhash64("text")).alias("text_hash")
    return (
        reviews.where(undated | (F.col("reviewed_at") < cutoff(as_of)))
        .select("review_id", "user_id", "item_id", "rating", "reviewed_at", "context", text_hash)
        .withColumn("recency", F.row_number().over(latest_first))
        .where(F.col("recency") == 1)
        .join(items.select("item_id", "city"), "item_id", "left")
        .withColumn("context", _with_destination(F.col("context"), F.col("city")))
        .drop("recency", "city")
    )


def with_features(reviews: DataFrame, mentions: DataFrame) -> DataFrame:
    """Add the features that each review mentions, and those that it praises."""
    by_review = mentions.groupBy("review_id").agg(
        F.array_sort(F.collect_set("feature")).alias("features"),
        F.array_sort(F.collect_list(F.when(F.col("polarity") > 0, F.col("feature")))).alias(
            "praised"
        ),
    )
    return reviews.join(by_review, "review_id", "left").withColumns(
        {name: F.coalesce(name, F.array()) for name in ("features", "praised")}
    )


def split(reviews: DataFrame, settings: FeatureSettings) -> DataFrame:
    """Signed reviews as examples: 80/10/10 by a hash, so that a row keeps its part for good."""
    draw = F.pmod(F.xxhash64(F.lit(settings.seed), "user_id", "item_id"), 10)
    part = F.when(draw == 8, "validation").when(draw == 9, "test").otherwise("train")
    examples = _k_core(reviews, settings.k_core).withColumn("split", part)
    if settings.cover_train:
        examples = _cover(_cover(examples, "user_id"), "item_id")
    # Amazon repeats a review across a product's variants; a held-out copy would be a leak.
    is_copy = F.col("text_hash").isNotNull() & _any_in_train("user_id", "text_hash")
    return _move_to_train(examples, is_copy)


def _with_destination(context: Column, city: Column) -> Column:
    is_given = city.isNull() | F.map_contains_key(context, "destination")
    destination = F.create_map(F.lit("destination"), city)
    return F.when(is_given, context).otherwise(F.map_concat(context, destination))


def _k_core(reviews: DataFrame, k: int) -> DataFrame:
    """Drop users and items with under `k` reviews until there are none."""
    sizes = [F.count("*").over(Window.partitionBy(side)) for side in ("user_id", "item_id")]
    while k > 1:
        dense = materialise(reviews.withColumn("size", F.least(*sizes)).where(F.col("size") >= k))
        if dense.count() == reviews.count():
            break
        reviews = dense.drop("size")
    return reviews


def _cover(examples: DataFrame, side: str) -> DataFrame:
    """Move one example of each user, or item, that has none in train."""
    place = F.row_number().over(Window.partitionBy(side).orderBy(F.xxhash64("review_id")))
    return _move_to_train(examples, (place == 1) & ~_any_in_train(side))


def _any_in_train(*group: str) -> Column:
    return F.bool_or(F.col("split") == "train").over(Window.partitionBy(*group))


def _move_to_train(examples: DataFrame, condition: Column) -> DataFrame:
    return examples.withColumn("split", F.when(condition, "train").otherwise(F.col("split")))
