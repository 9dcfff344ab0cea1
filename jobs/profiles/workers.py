"""What Spark's workers make of each item's opinions. It needs no Spark."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa

from whyrec.jobs.profiles import terms
from whyrec.jobs.profiles.changes import changes
from whyrec.jobs.profiles.claims import claims
from whyrec.jobs.profiles.evidence import Quoter
from whyrec.jobs.profiles.opinions import MIN_REVIEWS, Opinion, tallies
from whyrec.jobs.profiles.usage import Usage
from whyrec.jobs.shared.batches import starts, whole_groups
from whyrec.tables import ITEM_PROFILES

QUOTES, TERM_QUOTES = 3, 2
ITEMS_A_BATCH = 200
COUNTED = ("item_id", "claims", "changes", "terms", "evidence", "term_evidence")
DESCRIBED = pa.schema({name: ITEM_PROFILES.schema.field(name).type for name in COUNTED})


def describe_batches(batches: Iterable[pa.RecordBatch], usage: Usage) -> Iterator[pa.RecordBatch]:
    """Each row holds an item's id and an opinion, and an item's rows are together."""
    for said in whole_groups(batches, ITEMS_A_BATCH):
        rows = []
        for start, end in pairwise([*starts(said["item_id"]), len(said)]):
            item, *fields = said[start:end].columns
            opinions = sorted(
                map(Opinion._make, zip(*(each.to_pylist() for each in fields), strict=True))
            )
            rows.append({"item_id": item[0].as_py(), **describe(opinions, usage)})
        yield pa.RecordBatch.from_pylist(rows, DESCRIBED)


def describe(opinions: Sequence[Opinion], usage: Usage) -> dict[str, Any]:
    topics = tallies(opinions, lambda each: usage.topics(each.feature), MIN_REVIEWS)
    quoter = Quoter(opinions, usage)
    claimed = claims(topics, len(opinions), usage, quoter)
    by_term = terms.indexed(opinions, usage)
    days = {each.review_id: each.day for each in opinions}
    counts = [(term, tally.reviews(1), tally.reviews(-1)) for term, tally in by_term.items()]
    praised = [term for term, praising, faulting in counts if praising > faulting]
    quote = quoter.quotes
    return {
        "claims": [claim._asdict() for claim in claimed],
        "changes": changes(sorted(filter(None, days.values())), topics, usage),
        "terms": counts,
        "evidence": [
            each
            for c in claimed
            for each in quote(c.feature, topics[c.feature].side(c.polarity), QUOTES, c.opinions)
        ],
        "term_evidence": [e for t in praised for e in quote(t, by_term[t].side(1), TERM_QUOTES)],
    }
