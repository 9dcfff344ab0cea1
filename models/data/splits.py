"""A snapshot's three parts, and what a fit on the first one, two or all of them may read."""

from datetime import datetime
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

type Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")


def through(last: Part) -> list[Part]:
    return list(PARTS[: PARTS.index(last) + 1])


def start_of_future(examples: pa.Table, after: Part) -> datetime | None:
    """When the later parts begin, if they are all later than the rest. Otherwise None."""
    is_learnt = pc.is_in(examples["split"], pa.array(through(after)))
    learnt, held_out = map(examples["reviewed_at"].filter, (is_learnt, pc.invert(is_learnt)))
    end, start = pc.max(learnt).as_py(), pc.min(held_out).as_py()
    return start if end and start and end < start and not held_out.null_count else None


def learnt_through(examples: pa.Table, last: Part) -> pa.Table:
    """With the parts up to `last` relabelled as `train`."""
    split = examples["split"]
    merged = pc.if_else(pc.is_in(split, pa.array(through(last))), "train", split)
    return examples.set_column(examples.column_names.index("split"), "split", merged)
