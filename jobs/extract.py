"""The extract stage: reads new and changed reviews into `mentions` and `documents`."""

from math import ceil

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.store import Store, materialise
from whyrec.jobs.text.batches import READ, READING, read_batches
from whyrec.jobs.text.mentions import extractor_version
from whyrec.tables import DOCUMENTS, MENTIONS, REVIEWS, Table

REVIEWS_A_TASK = 50_000


def extract(store: Store) -> dict[str, int]:
    """A row in `documents` vouches for the review's mentions: it goes first and comes last.

    So whichever write a crash interrupts, the next run redoes exactly the unfinished reviews.
    """
    reviews, documents = _fingerprinted(store.read(REVIEWS)), store.read(DOCUMENTS)
    pending = reviews.join(documents, READING, "left_anti")
    outdated = materialise(documents.join(reviews, READING, "left_anti").select("review_id"))
    counts = {"reviews read": pending.count(), "mentions": 0, "outdated": outdated.count()}

    additions = []
    if counts["reviews read"]:
        cores = store.spark.sparkContext.defaultParallelism
        tasks = cores * ceil(counts["reviews read"] / (cores * REVIEWS_A_TASK))
        spread = pending.repartition(
            tasks, "review_id"
        )  # One gzip file would otherwise be one task.
        read = materialise(spread.mapInArrow(read_batches, from_arrow_schema(READ)))
        additions = [store.check(MENTIONS, _mention_rows(read)), store.check(DOCUMENTS, read)]
        counts["mentions"] = additions[0].rows.count()

    _delete(store, DOCUMENTS, outdated)
    unvouched = store.read(MENTIONS).join(store.read(DOCUMENTS), "review_id", "left_anti")
    _delete(store, MENTIONS, unvouched.select("review_id").distinct())
    for checked in additions:
        checked.append()
    return counts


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
