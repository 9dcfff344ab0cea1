"""What Spark's workers run in the extract stage. It imports little, so that they start quickly."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from whyrec.jobs.text.sentences import sentences, tokens
from whyrec.tables import DOCUMENTS, MENTIONS, READING

REVIEWS_A_CALL = 1_000

_MENTION = pa.struct(each for each in MENTIONS.schema if each.name not in MENTIONS.key)
_PLAIN = map(DOCUMENTS.schema.field, [*READING, "first_sentence"])
# Spark moves and holds one string a review much faster than a list of them.
READ = pa.schema([*_PLAIN, ("tokens", pa.string()), ("mentions", pa.list_(_MENTION))])


def read_batches(batches: Iterable[pa.RecordBatch], device: str) -> Iterator[pa.RecordBatch]:
    """Each review's row of `documents`, with a list of its mentions."""
    for batch in batches:
        for start in range(0, len(batch), REVIEWS_A_CALL):
            yield _read(batch.slice(start, REVIEWS_A_CALL), device)


def _read(batch: pa.RecordBatch, device: str) -> pa.RecordBatch:
    from whyrec.jobs.text.mentions import find_mentions, shipped  # the driver needs no PyTorch

    titles, texts = batch["title"].to_pylist(), batch["text"].to_pylist()
    whole = list(map("\n".join, zip(titles, texts, strict=True)))
    columns = {name: batch[name] for name in READING} | {
        "tokens": [" ".join(tokens(text)) for text in texts],
        "first_sentence": [len(tokens(next(sentences(text), ""))) for text in texts],
        "mentions": find_mentions(whole, shipped(device)),
    }
    return pa.RecordBatch.from_pydict(columns, READ)
