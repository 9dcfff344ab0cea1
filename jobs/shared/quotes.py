"""The sentences that a model may pick, and their text by key. A model holds only the keys."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.jobs.text.sentences import tokens
from whyrec.jobs.text.token_encoder import Encoder
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import ANONYMOUS_REVIEWS, EXAMPLES, INT, MENTIONS, REVIEWS, TEXT

PER_ITEM = 40
PER_REVIEW = 4
"""So that a few long reviews do not fill an item's places."""
ROWS_A_BATCH = 10_000

CANDIDATES = pa.schema(
    {"key": TEXT, "item_id": TEXT, "review_id": TEXT, "polarity": INT, "words": pa.list_(INT)}
)
_SOURCES = (EXAMPLES, ANONYMOUS_REVIEWS, MENTIONS)
_LATEST_FIRST = "ORDER BY reviewed_at DESC NULLS LAST, review_id, position"
# delta-rs has no hash function. Sentences that agree in length and at both ends count as one.
_SKETCH = "concat(length(sentence), left(sentence, 12), right(sentence, 12))"
# Sketches are ranked, and only those that stay are joined with their text.
_QUERY = f"""
WITH evidence AS (
    SELECT review_id, item_id, reviewed_at FROM examples
    WHERE snapshot = '{{snapshot}}' AND split IN ({{parts}})
    UNION ALL
    SELECT review_id, item_id, reviewed_at FROM anonymous_reviews
    WHERE snapshot = '{{snapshot}}' AND coalesce(reviewed_at < {{end}}, true)
), said AS (
    SELECT review_id, {_SKETCH} AS sketch, min(position) AS position, sum(polarity) AS tone
    FROM mentions GROUP BY review_id, sketch
), copies AS (
    SELECT *, row_number() OVER (PARTITION BY item_id, sketch {_LATEST_FIRST}) AS copy
    FROM evidence JOIN said USING (review_id)
), in_reviews AS (
    SELECT *, row_number() OVER (PARTITION BY review_id ORDER BY position) AS in_review
    FROM copies WHERE copy = 1
), in_items AS (
    SELECT *, row_number() OVER (PARTITION BY item_id {_LATEST_FIRST}) AS place
    FROM in_reviews WHERE in_review <= {PER_REVIEW}
)
SELECT item_id, review_id, tone, sentence
FROM in_items JOIN mentions USING (review_id, position)
WHERE place <= {PER_ITEM} ORDER BY item_id, place
"""


def candidates(
    warehouse: Warehouse,
    snapshot: Snapshot,
    vocabulary: pa.Table,
    parts: Sequence[str],
    end: datetime | None,
) -> pa.Table:
    """Each item's distinct opinionated sentences, the latest first.

    They are from the examples in `parts`, and the anonymous reviews before `end`.
    """
    encoder = Encoder.of(vocabulary)

    def encode(batch: pa.RecordBatch) -> pa.RecordBatch:
        sentences = batch["sentence"].to_pylist()
        texts = pa.array([" ".join(tokens(each)) for each in sentences], TEXT)
        columns = {
            "key": list(map(key, batch["review_id"].to_pylist(), sentences, strict=True)),
            "item_id": batch["item_id"],
            "review_id": batch["review_id"],
            "polarity": pc.sign(batch["tone"]),
            "words": encoder(texts, pa.repeat(0, len(batch)))["opening"],
        }
        return pa.record_batch(columns).cast(CANDIDATES)

    versions = {table: snapshot.versions[table.name] for table in _SOURCES}
    query = _QUERY.format(
        snapshot=snapshot.name,
        parts=", ".join(map(repr, parts)),
        end=repr(end.isoformat()) if end else "NULL",
    )
    return pa.Table.from_batches(map(encode, warehouse.stream(query, versions)), CANDIDATES)


def key(review_id: str, sentence: str) -> str:
    return f"{review_id}#{hashlib.sha256(sentence.encode()).hexdigest()[:8]}"


def look_up(warehouse: Warehouse, keys: Iterable[str]) -> dict[str, str]:
    """The text of each key, unless its review is gone or was last read without that sentence."""
    wanted = set(keys)
    named = sorted({each.rpartition("#")[0] for each in wanted})
    held = warehouse.read(REVIEWS, ["review_id"], review_id=named)["review_id"].to_pylist()
    mentions = warehouse.read(MENTIONS, ["review_id", "sentence"], review_id=held)
    rows = (row for batch in mentions.to_batches(ROWS_A_BATCH) for row in batch.to_pylist())
    return {found: row["sentence"] for row in rows if (found := key(**row)) in wanted}
