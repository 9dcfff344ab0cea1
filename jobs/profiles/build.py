"""Each item's profile, from the reviews that count at a cutoff."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.profiles.corpus import learn_usage
from whyrec.jobs.profiles.keywords import item_vectors
from whyrec.jobs.profiles.opinions import Opinion
from whyrec.jobs.profiles.phrases import phrase_counts, placed
from whyrec.jobs.profiles.proper_names import name_features
from whyrec.jobs.profiles.workers import DESCRIBED, describe_batches
from whyrec.jobs.runtime.spark_job import materialise
from whyrec.jobs.shared.inputs import in_groups

CALENDAR = ("destination", "month", "day_of_week")
"""The contexts that say where and when, not who."""


def item_profiles(
    reviews: DataFrame,
    items: DataFrame,
    documents: DataFrame,
    mentions: DataFrame,
    unreviewed: DataFrame,
    groups: Sequence[Sequence[str]] = (),
) -> DataFrame:
    """For each item of `reviews`, and each id in `unreviewed`."""
    places = placed(reviews)
    phrases = materialise(phrase_counts(places, items, mentions))
    names = F.broadcast(materialise(name_features(phrases)))
    opinions = mentions.join(names, "feature", "anti").join(places, "review_id")
    usage = learn_usage(phrases.join(names, "feature", "anti"), opinions, groups)
    described = in_groups(opinions.select("item_id", *Opinion._fields)).mapInArrow(
        partial(describe_batches, usage=usage), from_arrow_schema(DESCRIBED)
    )
    profiles = materialise(
        _summaries(reviews)
        .unionByName(unreviewed.withColumn("reviews", F.lit(0)), allowMissingColumns=True)
        .join(items, "item_id", "left")
    )
    for part in (described, _audiences(reviews), item_vectors(places, profiles, documents, usage)):
        profiles = profiles.join(part, "item_id", "left")
    defaults = {"destination": F.col("city"), "is_open": F.lit(True)}
    defaults |= {name: F.array() for name in (*DESCRIBED.names[1:], "audiences")}
    return profiles.withColumns({name: F.coalesce(name, each) for name, each in defaults.items()})


def _summaries(reviews: DataFrame) -> DataFrame:
    return reviews.groupBy("item_id").agg(
        F.count("*").alias("reviews"),
        F.avg("rating").alias("mean_rating"),
        F.mode(F.try_element_at("context", F.lit("destination")), True).alias("destination"),
    )


def _audiences(reviews: DataFrame) -> DataFrame:
    audience = F.struct("category", "context", "reviews", "mean_rating")
    return (
        reviews.select("item_id", "rating", F.explode("context").alias("category", "context"))
        .where(~F.col("category").isin(*CALENDAR))
        .groupBy("item_id", "category", "context")
        .agg(F.count("*").alias("reviews"), F.avg("rating").alias("mean_rating"))
        .groupBy("item_id")
        .agg(F.array_sort(F.collect_list(audience)).alias("audiences"))
    )
