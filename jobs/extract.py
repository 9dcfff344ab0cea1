"""The extract stage: reads new and changed reviews into `mentions` and `documents`."""

from functools import partial
from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.errors import TemporaryError
from whyrec.jobs.faults import full_disk_explained
from whyrec.jobs.store import Checked, Store, materialise
from whyrec.jobs.text.batches import READ, READING, read_batches
from whyrec.jobs.text.mentions import extractor_version
from whyrec.locks import lock
from whyrec.tables import DOCUMENTS, MENTIONS, REVIEWS, Table

REVIEWS_A_TASK = 50_000


@full_disk_explained()
def extract(store: Store) -> dict[str, int]:
    """A row in `documents` vouches for the review's mentions: it goes first and comes last.

    So whichever write a crash interrupts, the next run redoes exactly the unfinished reviews.
    """
    with lock(store.settings, "extract"):
        reviews, documents = store.read(REVIEWS), store.read(DOCUMENTS)
        pending = _unread(reviews, documents)
        counts = {"reviews read": pending.count(), "mentions": 0, "outdated": 0}
        additions = _read(store, pending, counts["reviews read"])
        if additions:
            counts["mentions"] = additions[0].rows.count()
        if store.warehouse.version(MENTIONS) or store.warehouse.version(DOCUMENTS):
            counts["outdated"] = _delete_outdated(store, reviews, documents)
        for checked in additions:
            checked.append()
        return counts


def require_extracted(reviews: DataFrame, documents: DataFrame) -> None:
    """Later stages would otherwise miss new opinions, and quote sentences that are gone."""
    if unread := _unread(reviews, documents).count():
        # A backfill's `ingest` may have come between, and its `extract` will follow.
        raise TemporaryError(f"{unread} reviews are new or changed. Run `whyrec extract` first.")


def _unread(reviews: DataFrame, documents: DataFrame) -> DataFrame:
    return _fingerprinted(reviews).join(documents, READING, "left_anti")


def _read(store: Store, reviews: DataFrame, count: int) -> list[Checked]:
    """The reviews' mentions and documents, in the order in which they must be written."""
    if not count:
        return []
    cores = store.spark.sparkContext.defaultParallelism
    # One gzip file would otherwise be one task.
    spread = reviews.repartition(cores * ceil(count / (cores * REVIEWS_A_TASK)), "review_id")
    reader = partial(read_batches, device=store.settings.spark.device)
    read = materialise(spread.mapInArrow(reader, from_arrow_schema(READ)))
    tokens = F.when(F.col("tokens") != "", F.split("tokens", " ")).otherwise(F.array())
    return [
        store.check(MENTIONS, _mention_rows(read), held=True),
        store.check(DOCUMENTS, read.withColumn("tokens", tokens), held=True),
    ]


def _delete_outdated(store: Store, reviews: DataFrame, documents: DataFrame) -> int:
    gone = documents.join(_fingerprinted(reviews), READING, "left_anti")
    outdated = materialise(gone.select("review_id"))
    _delete(store, DOCUMENTS, outdated)
    unvouched = store.read(MENTIONS).join(store.read(DOCUMENTS), "review_id", "left_anti")
    _delete(store, MENTIONS, unvouched.select("review_id").distinct())
    return outdated.count()


def _fingerprinted(reviews: DataFrame) -> DataFrame:
    title, text = (F.coalesce(column, F.lit("")).alias(column) for column in ("title", "text"))
    return reviews.select(
        "review_id",
        F.xxhash64(title, text).alias("text_hash"),
        F.lit(extractor_version()).alias("extractor"),
        title,
        text,
    )


def _mention_rows(read: DataFrame) -> DataFrame:
    exploded = read.select("review_id", F.posexplode("mentions").alias("position", "mention"))
    return exploded.select("review_id", "position", "mention.*")


def _delete(store: Store, table: Table, ids: DataFrame) -> None:
    if not ids.isEmpty():
        merge = (
            store.delta(table)
            .alias("old")
            .merge(ids.alias("gone"), "old.review_id = gone.review_id")
        )
        merge.whenMatchedDelete().execute()
