"""The extract stage: reads new and changed reviews into `mentions` and `documents`."""

from collections.abc import Iterable, Iterator
from math import ceil

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.store import Store, materialise
from whyrec.jobs.text.mentions import Mention, extractor_version, find_mentions
from whyrec.jobs.text.sentences import sentences, tokens
from whyrec.tables import DOCUMENTS, MENTIONS, REVIEWS, Table

REVIEWS_A_TASK = 50_000
REVIEWS_A_CALL = 1_000

_READING = ["review_id", "text_hash", "extractor"]
_MENTION = pa.struct(map(MENTIONS.schema.field, Mention._fields))
_READ = DOCUMENTS.schema.append(pa.field("mentions", pa.list_(_MENTION)))


def extract(store: Store) -> dict[str, int]:
    """A row in `documents` vouches for the review's mentions: it goes first and comes last.

    So whichever write a crash interrupts, the next run redoes exactly the unfinished reviews.
    """
    reviews, documents = _fingerprinted(store.read(REVIEWS)), store.read(DOCUMENTS)
    pending = reviews.join(documents, _READING, "left_anti")
    outdated = materialise(documents.join(reviews, _READING, "left_anti").select("review_id"))
    counts = {"reviews read": pending.count(), "mentions": 0, "outdated": outdated.count()}

    additions = []
    if counts["reviews read"]:
        cores = store.spark.sparkContext.defaultParallelism
        tasks = cores * ceil(counts["reviews read"] / (cores * REVIEWS_A_TASK))
        read = materialise(read_reviews(pending.repartition(tasks)))
        additions = [store.check(MENTIONS, _mention_rows(read)), store.check(DOCUMENTS, read)]
        counts["mentions"] = additions[0].rows.count()

    _delete(store, DOCUMENTS, outdated)
    unvouched = store.read(MENTIONS).join(store.read(DOCUMENTS), "review_id", "left_anti")
    _delete(store, MENTIONS, unvouched.select("review_id").distinct())
    for checked in additions:
        checked.append()
    return counts


def read_reviews(reviews: DataFrame) -> DataFrame:
    """Each review's row of `documents`, with a list of its mentions."""
    return reviews.mapInArrow(_read_batches, from_arrow_schema(_READ))


def _fingerprinted(reviews: DataFrame) -> DataFrame:
    title, text = (F.coalesce(column, F.lit("")).alias(column) for column in ("title", "text"))
    return reviews.select(
        "review_id",
        F.xxhash64(title, text).alias("text_hash"),
        F.lit(extractor_version()).alias("extractor"),
        title,
        text,
    )


def _read_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, len(batch), REVIEWS_A_CALL):
            yield _read(batch.slice(start, REVIEWS_A_CALL))


def _read(batch: pa.RecordBatch) -> pa.RecordBatch:
    titles, texts = batch["title"].to_pylist(), batch["text"].to_pylist()
    columns = {name: batch[name] for name in _READING} | {
        "tokens": list(map(tokens, texts)),
        "first_sentence": [len(tokens(next(sentences(text), ""))) for text in texts],
        "mentions": find_mentions(list(map("\n".join, zip(titles, texts, strict=True)))),
    }
    return pa.RecordBatch.from_pydict(columns, _READ)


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
