"""Gives new records their ids in Spark, by the rules of `parsing.ids`."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.ingest.parsing import ids
from whyrec.jobs.runtime.spark_job import materialise

_ABOUT = ("review_id", "user_id", "item_id", "reviewed_at", "rating", "title", "text")


def key(column: str = "review_id") -> Column:
    """One number for all the reviews that asked for one id. Numbers group and join quicker."""
    id_ = F.col(column)
    bare = F.when(id_.contains("~"), F.regexp_replace(id_, ids.SUFFIX, "")).otherwise(id_)
    return F.xxhash64(bare)


def with_former_ids(new: DataFrame, old: DataFrame) -> DataFrame:
    """A record asks for the id that 0.2.0 gave it, where that is stored."""
    formers = new.where(F.col("former_id").isNotNull()).select("former_id").distinct()
    held = formers.join(old.select(key().alias("key")), key("former_id") == F.col("key"), "semi")
    marked = new.join(materialise(held.withColumn("is_held", F.lit(True))), "former_id", "left")
    asked = F.when(F.col("is_held"), F.col("former_id")).otherwise(F.col("review_id"))
    return marked.withColumn("review_id", asked).drop("is_held")


def told_apart(forms: DataFrame) -> DataFrame:
    """`forms` with an id for each review, and `is_stale` for stored ones that must go.

    They are grouped by `key`. Only the groups that disagree are shown to Python, without text.
    """
    light = forms.withColumns(
        {name: F.when(F.col(name).isNotNull(), F.xxhash64(name)) for name in ("title", "text")}
    ).withColumn("reviewed_at", F.unix_micros("reviewed_at"))
    about = F.xxhash64(F.to_json(F.struct(*_ABOUT)))
    groups = light.groupBy("key").agg(
        F.collect_list(F.struct(*ids.Form._fields)).alias("forms"),
        (F.min(about) != F.max(about)).alias("disagrees"),
    )
    contested = groups.where("disagrees").select("forms")
    assigned = materialise(contested.mapInArrow(ids.assign_all, from_arrow_schema(ids.ASSIGNED)))
    marked = assigned.withColumn("is_stale", F.col("assigned").isNull())
    return (
        forms.join(marked, ids.ASSIGNED.names[:3], "left")
        .withColumn("review_id", F.coalesce("assigned", "review_id"))
        .fillna(False, ["is_stale"])
        .drop("assigned")
    )
