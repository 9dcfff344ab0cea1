"""Reviews as examples: their features, and which of them are held out."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.runtime.spark_job import materialise
from whyrec.settings import FeatureSettings


def review_features(mentions: DataFrame, names: DataFrame) -> DataFrame:
    """The features that each review mentions, and those that it praises and faults."""
    feature, polarity = F.col("feature"), F.col("polarity")
    lists = {
        "features": F.collect_set(F.when(F.col("is_name").isNull(), feature)),
        "praised": F.collect_list(F.when(polarity > 0, feature)),
        "faulted": F.collect_list(F.when(polarity < 0, feature)),
    }
    by_review = mentions.join(names, "feature", "left").groupBy("review_id")
    return by_review.agg(*(F.array_sort(found).alias(name) for name, found in lists.items()))


def with_features(reviews: DataFrame, features: DataFrame) -> DataFrame:
    lists = {name: F.coalesce(name, F.array()) for name in features.columns[1:]}
    return reviews.join(features, "review_id", "left").withColumns(lists)


def split(reviews: DataFrame, settings: FeatureSettings) -> DataFrame:
    """Signed reviews as examples, 80/10/10: by time where the dates allow, or else by a hash."""
    reviews = _k_core(reviews, settings.k_core)
    if settings.split == "time" and (tenth := _tenth_by_time(reviews)) is not None:
        return reviews.withColumn("split", _part(tenth))
    tenth = F.pmod(F.xxhash64(F.lit(settings.seed), "user_id", "item_id"), 10)
    examples = reviews.withColumn("split", _part(tenth))
    if settings.cover_train:
        examples = _cover(_cover(examples, "user_id"), "item_id")
    # Amazon repeats a review across a product's variants; a held-out copy would be a leak.
    is_copy = F.col("text_hash").isNotNull() & _any_in_train("user_id", "text_hash")
    return _move_to_train(examples, is_copy)


def _part(tenth: Column) -> Column:
    return F.when(tenth == 8, "validation").when(tenth == 9, "test").otherwise("train")


def _tenth_by_time(reviews: DataFrame) -> Column | None:
    """8 and 9 for the two latest tenths of the dated reviews. A moment is never cut in two."""
    moment = F.unix_micros("reviewed_at")
    summary = F.min(moment), F.max(moment), F.avg(moment.isNotNull().cast("int"))
    ((cuts, first, last, dated),) = reviews.agg(
        F.percentile(moment, [0.8, 0.9]), *summary
    ).collect()
    if not cuts or dated < 0.5 or cuts[1] == last:
        return None
    # With coarse dates both cuts may fall on one moment, which then is the validation part.
    is_validation = (moment > cuts[0]) | ((moment == cuts[1]) & (moment > first))
    return F.when(moment > cuts[1], 9).when(is_validation, 8)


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
