"""`items` from what each file says: every column from the newest file that fills it."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.ingest.changes import Changes, content_hash
from whyrec.jobs.ingest.parsing.places import destinations
from whyrec.jobs.ingest.parsing.rows import ITEM
from whyrec.jobs.runtime.spark_job import materialise
from whyrec.tables import ITEM_FORMS, ITEMS, TEXT


def arrivals(parsed: DataFrame) -> DataFrame:
    """One form for each item and file. `is_record` is false for an item that only reviews name."""
    return _hashed(
        parsed.where(F.col("kind").isin("item", "mention"))
        .withColumn("city", F.concat("city", F.coalesce("region", F.lit(""))))
        .groupBy(*ITEM_FORMS.key)
        .agg(*_latest(F.col("position")), F.bool_or(F.col("kind") == "item").alias("is_record"))
    )


def settle(changes: Changes, new: DataFrame) -> None:
    # An earlier release's hashes cover fewer columns.
    new, old = materialise(new), _hashed(changes.held(ITEM_FORMS))
    changes.count(_outcomes(new.where("is_record"), old))
    kept = old.where(~changes.is_dropped()).join(new, list(ITEM_FORMS.key), "left_anti")
    forms = materialise(kept.unionByName(new.drop("is_record")))
    age = F.struct("modified_at", "source_file")
    items = changes.with_age(forms).groupBy("item_id").agg(*_latest(age))
    changes.replace(ITEMS, _with_destinations(items, forms))
    changes.replace(ITEM_FORMS, forms)


def _hashed(forms: DataFrame) -> DataFrame:
    return forms.withColumn("content_hash", content_hash(ITEMS, ITEM))


def _latest(order: Column) -> list[Column]:
    return [F.max_by(name, F.when(F.col(name).isNotNull(), order)).alias(name) for name in ITEM[1:]]


def _outcomes(new: DataFrame, old: DataFrame) -> DataFrame:
    """A form that no file held updates its item; one form of an unknown item adds it."""
    unseen = new.join(old, ["item_id", "content_hash"], "left_anti")
    known = old.select("item_id", F.lit(True).alias("is_known")).distinct()
    is_first = F.row_number().over(Window.partitionBy("item_id").orderBy("source_file")) == 1
    outcome = F.when(is_first, F.when(F.col("is_known"), "updated").otherwise("added"))
    return unseen.join(known, "item_id", "left").select("source_file", outcome)


def _with_destinations(items: DataFrame, forms: DataFrame) -> DataFrame:
    places = forms.select("city", F.lit(False).alias("in_use")).union(
        items.select("city", F.lit(True))
    )
    written = places.dropna().groupBy("city", "in_use").count().collect()
    counts = {city: count for city, in_use, count in written if not in_use}
    chosen = destinations(counts, [city for city, in_use, _ in written if in_use])
    columns = {"city": pa.array(chosen, TEXT), "spelling": pa.array(chosen.values(), TEXT)}
    table = F.broadcast(items.sparkSession.createDataFrame(pa.table(columns)))
    return items.join(table, "city", "left").withColumn("city", F.col("spelling"))
