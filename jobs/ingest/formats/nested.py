"""Reviews that a record holds in one of its cells, as a list or as the text of one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from whyrec.jobs.ingest.formats.json_records import python_literal
from whyrec.jobs.ingest.formats.records import Broken, Record
from whyrec.jobs.ingest.sources.layout import has, plain
from whyrec.jobs.ingest.sources.names import USUAL, explained, inherited

_LIST_OF_OBJECTS = re.compile(r"""\s*\[\s*\{\s*["']""")


def nests(records: Sequence[Record], are_reviews: bool) -> list[str]:
    """The columns that hold reviews. A review's own lists, such as its replies, are none."""
    lists = {
        name: cell for record in records for name, cell in record.items() if _holds_objects(cell)
    }
    enough = all if are_reviews else any
    return [
        name
        for name, cell in lists.items()
        if enough([plain(name).endswith(("reviews", "review", "comments")), _are_rated(cell)])
    ]


def reviews_in(record: Record, columns: Sequence[str]) -> Iterator[Record | Broken]:
    """Each with the record's other fields, such as its hotel. The cells leave the record."""
    cells = [record.pop(name, None) for name in columns]
    shared = inherited(record)
    for listed in chain.from_iterable(map(_listed, cells)):
        if isinstance(listed, dict):
            yield shared | explained(listed)
        else:
            yield Broken(str(listed), "not a list of reviews")


def _holds_objects(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_LIST_OF_OBJECTS.match(cell))
    return isinstance(cell, list) and any(isinstance(each, dict) for each in cell[:1])


def _are_rated(cell: Any) -> bool:
    names = [name for each in _listed(cell) if isinstance(each, dict) for name in explained(each)]
    return has(names, USUAL["rating"]) and has(names, f"{USUAL['text']}|{USUAL['reviewed_at']}")


def _listed(cell: Any) -> list[Any]:
    value = decoded(cell.strip()) if isinstance(cell, str) else cell
    return value if isinstance(value, list) else [value] if value else []


def decoded(cell: str) -> Any:
    """JSON, or Python as pandas saves a list; else the text itself."""
    with suppress(ValueError):
        return json.loads(cell, strict=False)
    with suppress(ValueError):
        return python_literal(cell)
    return cell
