"""A ranked answer about items, as `similar` and `search` give it."""

from collections.abc import Iterable

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.jobs.serving.catalogue import Catalogue, Profile
from whyrec.tables import FLOAT, INT, TEXT, TEXTS

HIT = pa.schema(
    {"rank": INT, "item_id": TEXT, "item_name": TEXT, "score": FLOAT}
    | {"explanation": TEXT, "features": TEXTS}
)


def hits(found: Iterable[tuple[Profile, float, str, list[str]]]) -> pa.Table:
    """From each item, its score, its explanation and the features that this claims."""
    rows = [
        dict(zip(HIT.names, (rank, item.item_id, item.name, *said), strict=True))
        for rank, (item, *said) in enumerate(found, 1)
    ]
    return pa.Table.from_pylist(rows, HIT)


def indexed(catalogue: Catalogue, name: str) -> pa.Array:
    if (column := catalogue.column(name)).null_count:
        raise WhyrecError("These profiles have no index for this question yet. Run `whyrec run`.")
    return column
