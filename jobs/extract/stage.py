"""The extract stage: reads new and changed reviews into `mentions` and `documents`."""

from functools import partial
from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.extract.workers import READ, read_batches
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.runtime.spark_job import Checked, SparkJob, materialise
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.inputs import fingerprinted, unread
from whyrec.storage.locks import lock
from whyrec.storage.state import State
from whyrec.tables import DOCUMENTS, MENTIONS, READING, REVIEWS, Table

REVIEWS_A_TASK = 50_000


@full_disk_explained()
def extract(job: SparkJob) -> dict[str, int]:
    """A row in `documents` vouches for the review's mentions: it goes first and comes last.

    So whichever write a crash interrupts, the next run redoes exactly the unfinished reviews.
    """
    with lock(job.settings, "extract"):
        reviews, documents = job.read(REVIEWS), job.read(DOCUMENTS)
        pending = unread(reviews, documents)
        counts = {"reviews read": pending.count(), "mentions": 0, "outdated": 0}
        additions = _read(job, pending, counts["reviews read"])
        if additions:
            counts["mentions"] = additions[0].rows.count()
        if job.warehouse.version(MENTIONS) or job.warehouse.version(DOCUMENTS):
            counts["outdated"] = _delete_outdated(job, reviews, documents)
        for checked in additions:
            checked.append()
        if any(counts.values()):
            State(job.warehouse).record(DOCUMENTS, {"code": fingerprints.extraction()})
        return counts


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


def _delete_outdated(job: SparkJob, reviews: DataFrame, documents: DataFrame) -> int:
    gone = documents.join(fingerprinted(reviews), READING, "left_anti")
    outdated = materialise(gone.select("review_id"))
    _delete(job, DOCUMENTS, outdated)
    unvouched = job.read(MENTIONS).join(job.read(DOCUMENTS), "review_id", "left_anti")
    _delete(job, MENTIONS, unvouched.select("review_id").distinct())
    return outdated.count()


def _mention_rows(read: DataFrame) -> DataFrame:
    exploded = read.select("review_id", F.posexplode("mentions").alias("position", "mention"))
    return exploded.select("review_id", "position", "mention.*")


def _delete(job: SparkJob, table: Table, ids: DataFrame) -> None:
    if not ids.isEmpty():
        merge = (
            job.delta(table).alias("old").merge(ids.alias("gone"), "old.review_id = gone.review_id")
        )
        merge.whenMatchedDelete().execute()
