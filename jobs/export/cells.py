"""Rows as flat cells, for CSV and SQL: nested values as JSON, and text without NUL."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

# PostgreSQL refuses NUL in text and in jsonb, and many other readers end the text at it.
NUL_STAND_IN = "\N{REPLACEMENT CHARACTER}"
_ESCAPED_NUL = re.compile(r"(\\\\)|\\u0000")  # an escaped backslash may come before "u0000"


def flat_rows(batch: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_cells, batch.columns), strict=True)


def _cells(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_string(column.type):
        column = pc.replace_substring(column, "\0", NUL_STAND_IN)
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    return list(map(_json, values)) if pa.types.is_nested(column.type) else values


def _json(value: object) -> str | None:
    if value is None:
        return None
    text = msgspec.json.encode(value).decode()
    return _ESCAPED_NUL.sub(lambda found: found[1] or NUL_STAND_IN, text)
