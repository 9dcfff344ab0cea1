"""What `features` and `score` start from: reviews, items and opinions of one moment."""

from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.errors import TemporaryError
from whyrec.jobs.reviews import counted_at
from whyrec.jobs.runtime.spark_job import SparkJob, materialise
from whyrec.jobs.shared import fingerprints
from whyrec.storage.locks import lock
from whyrec.storage.state import Basis, State

INPUTS = (tables.REVIEWS, tables.ITEMS, tables.DOCUMENTS, tables.MENTIONS)
EXTRACTION = (tables.REVIEWS, tables.DOCUMENTS, tables.MENTIONS)
UNREVIEWED_FOR_EACH = 3
ROOM_A_REVIEW = 1200
"""Bytes of Spark's storage memory: several times what a broadcast takes, as there are several."""


def input_versions(job: SparkJob) -> dict[str, int]:
    """Taken between two extractions, so that the tables agree with each other."""
    with lock(job.settings, "extract"):
        return {table.name: job.warehouse.version(table) for table in INPUTS}


def read_inputs(job: SparkJob, versions: dict[str, int]) -> list[DataFrame]:
    """Refuses unread reviews: a stage would miss opinions, and quote sentences that are gone."""
    reviews, _, documents, _ = frames = [job.read(t, versions[t.name]) for t in INPUTS]
    if not is_extracted(job, versions) and (count := unread(reviews, documents).count()):
        # A backfill's `ingest` may have come between, and its `extract` will follow.
        raise TemporaryError(f"{count} reviews are new or changed. Run `whyrec extract` first.")
    return frames


def extraction_basis(job: SparkJob, versions: dict[str, int]) -> Basis:
    """A table that is deleted and made again has another id, but may reach the same version."""
    held = filter(job.warehouse.exists, EXTRACTION)
    return {
        "code": fingerprints.extraction(),
        "ids": [job.warehouse.open(table).metadata().id for table in held],
        "versions": {table.name: versions[table.name] for table in EXTRACTION},
    }


def is_extracted(job: SparkJob, versions: dict[str, int]) -> bool:
    """Whether these versions hold what `extract` left, which spares a look at every text."""
    left = State(job.warehouse).basis(tables.DOCUMENTS) or {}
    if not (then := left.get("versions")) or left != extraction_basis(job, then):
        return False
    return all(
        then[table.name] <= versions[table.name]
        and job.warehouse.is_unchanged(table, then[table.name])
        for table in EXTRACTION
    )


def unread(reviews: DataFrame, documents: DataFrame) -> DataFrame:
    return fingerprinted(reviews).join(documents, tables.READING, "left_anti")


def fingerprinted(reviews: DataFrame) -> DataFrame:
    title, text = (F.coalesce(column, F.lit("")).alias(column) for column in ("title", "text"))
    return reviews.select(
        "review_id",
        F.xxhash64(title, text).alias("text_hash"),
        F.lit(fingerprints.extraction()).alias("extractor"),
        title,
        text,
    )


def current_reviews(reviews: DataFrame, items: DataFrame, as_of: date) -> DataFrame:
    """The reviews that count at the cutoff, with their complete context and without their text."""
    text_hash = F.when(F.trim("text") != "", F.xxhash64("text")).alias("text_hash")
    kept = ["review_id", "user_id", "item_id", "rating", "reviewed_at", "context", "content_hash"]
    query = f"SELECT * FROM {counted_at(as_of, '{reviews}')}"
    return (
        reviews.sparkSession.sql(query, reviews=reviews.select(*kept, text_hash))
        .join(items.select("item_id", "city"), "item_id", "left")
        .withColumn("context", _with_destination(F.col("context"), F.col("city")))
        .drop("recency", "city")
    )


def unreviewed_items(job: SparkJob, reviews: DataFrame) -> DataFrame:
    """The ids of the items that an item file lists, and that none of `reviews` is about.

    If they far outnumber the reviewed ones, the file describes a wider catalogue, and none counts.
    """
    files = job.warehouse.read(tables.FILES, ["path", "profile"]).to_pylist()
    paths = [each["path"] for each in files if "reviews" not in dict(each["profile"])]
    nothing = reviews.select("item_id").limit(0)
    if not paths:
        return nothing
    listed = job.read(tables.ITEM_FORMS).where(F.col("source_file").isin(paths))
    reviewed = reviews.select("item_id").distinct()
    unreviewed = materialise(listed.select("item_id").distinct().join(reviewed, "item_id", "anti"))
    return unreviewed if unreviewed.count() <= UNREVIEWED_FOR_EACH * reviewed.count() else nothing


def _with_destination(context: Column, city: Column) -> Column:
    is_given = city.isNull() | F.map_contains_key(context, "destination")
    destination = F.create_map(F.lit("destination"), city)
    return F.when(is_given, context).otherwise(F.map_concat(context, destination))


def near(reviews: DataFrame) -> DataFrame:
    """For a join with text, which is costly to shuffle: a few short columns go to each task."""
    machines = reviews.sparkSession.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
    room = min((each.totalOnHeapStorageMemory() for each in machines), default=0)
    return F.broadcast(reviews) if reviews.count() * ROOM_A_REVIEW <= room else reviews


def in_groups(rows: DataFrame) -> DataFrame:
    """With the rows that share their first column together, for `shared.batches.whole_groups`."""
    key, cores = rows.columns[0], rows.sparkSession.sparkContext.defaultParallelism
    return rows.repartition(cores, key).sortWithinPartitions(key)
