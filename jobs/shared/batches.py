"""Groups of rows in a Spark worker, which Spark then need not collect into lists."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def whole_groups(batches: Iterable[pa.RecordBatch], most: int) -> Iterator[pa.Table]:
    """The rows again, in tables of `most` groups each. A group is a run of the first column."""
    waiting: list[pa.RecordBatch] = []
    groups, last = 0, None
    for batch in filter(len, batches):
        keys, done = batch.column(0), 0
        for start in starts(keys)[keys[0] == last :]:
            if groups == most:
                yield pa.Table.from_batches([*waiting, batch[done:start]]).combine_chunks()
                waiting, groups, done = [], 0, start
            groups += 1
        waiting.append(batch[done:])
        last = keys[-1]
    if waiting:
        yield pa.Table.from_batches(waiting).combine_chunks()


def starts(keys: pa.Array) -> list[int]:
    """Where each run of equal keys begins."""
    return [0, *(1 + np.flatnonzero(pc.not_equal(keys[1:], keys[:-1]))).tolist()]
