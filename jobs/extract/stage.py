"""The extract stage: reads new and changed reviews into `mentions` and `documents`."""

from functools import partial
from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.extract.workers import READ, read_batches
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.runtime.spark_job import Checked, SparkJob, materialise
from whyrec.jobs.shared.inputs import (
    extraction_basis,
    fingerprinted,
    input_versions,
    is_extracted,
    near,
)
from whyrec.storage.locks import lock
from whyrec.storage.state import State
from whyrec.tables import DOCUMENTS, MENTIONS, READING, REVIEWS, Table

REVIEWS_A_TASK = 50_000


@full_disk_explained()
def extract(job: SparkJob) -> dict[str, int]:
    """A row in `documents` vouches for the review's mentions: it goes first and comes last.

    So whichever write a crash interrupts, the next run redoes exactly the unfinished reviews.
    """
    counts = {"reviews read": 0, "mentions": 0, "outdated": 0}
    with lock(job.settings, "extract"):
        if is_extracted(job, before := input_versions(job)):
            return counts
        reviews = fingerprinted(job.read(REVIEWS, before[REVIEWS.name]))
        changes = materialise(_changes(reviews, job.read(DOCUMENTS)))
        due, stale = changes.where("is_new"), changes.where("NOT is_new")
        new, outdated = changes.selectExpr("count_if(is_new)", "count_if(NOT is_new)").collect()[0]
        additions = _read(job, reviews.join(near(due), "review_id", "semi"), new)
        if outdated:
            _delete(job, DOCUMENTS, stale)
        _delete_unvouched(job)
        for checked in additions:
            checked.append()
        if new or outdated:
            after = input_versions(job) | {REVIEWS.name: before[REVIEWS.name]}
            State(job.warehouse).record(DOCUMENTS, extraction_basis(job, after))
        found = len(additions[0]) if additions else 0
        return dict(zip(counts, (new, found, outdated), strict=True))


def _changes(reviews: DataFrame, documents: DataFrame) -> DataFrame:
    """The readings that are due, and those that are stored but no longer hold."""
    due = reviews.select(*READING, F.lit(True).alias("is_new"))
    stored = documents.select(*READING, F.lit(False).alias("is_new"))
    readings = due.union(stored).groupBy(*READING)
    alone = readings.agg(F.count("*").alias("sides"), F.max("is_new").alias("is_new"))
    return alone.where("sides = 1").select("review_id", "is_new")


def _read(job: SparkJob, reviews: DataFrame, count: int) -> list[Checked]:
    """The reviews' mentions and documents, in the order in which they must be written."""
    if not count:
        return []
    cores = job.spark.sparkContext.defaultParallelism
    # One gzip file would otherwise be one task.
    spread = reviews.repartition(cores * ceil(count / (cores * REVIEWS_A_TASK)), "review_id")
    reader = partial(read_batches, device=job.settings.spark.device)
    read = materialise(spread.mapInArrow(reader, from_arrow_schema(READ)))
    tokens = F.when(F.col("tokens") != "", F.split("tokens", " ")).otherwise(F.array())
    return [
        job.check(MENTIONS, _mention_rows(read), held=True),
        job.check(DOCUMENTS, read.withColumn("tokens", tokens), held=True),
    ]


def _delete_unvouched(job: SparkJob) -> None:
    if job.warehouse.version(MENTIONS):
        mentioned = job.read(MENTIONS).select("review_id").distinct()
        _delete(job, MENTIONS, mentioned.join(job.read(DOCUMENTS), "review_id", "anti"))


def _mention_rows(read: DataFrame) -> DataFrame:
    exploded = read.select("review_id", F.posexplode("mentions").alias("position", "mention"))
    return exploded.select("review_id", "position", "mention.*")


def _delete(job: SparkJob, table: Table, ids: DataFrame) -> None:
    if not ids.isEmpty():
        merge = (
            job.delta(table).alias("old").merge(ids.alias("gone"), "old.review_id = gone.review_id")
        )
        merge.whenMatchedDelete().execute()
