"""Each file format, as a function that writes a table and returns its number of rows."""

import csv
import re
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from whyrec.jobs.export.cells import flat_rows
from whyrec.jobs.export.sources import Source

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # in full width too
_PLAIN_ID = re.compile(r"[\w-]+")


def _write_parquet(source: Source, path: Path) -> int:
    count = 0
    with pq.ParquetWriter(path, source.table.schema) as file:
        for batch in source.batches():
            file.write_table(batch)
            count += len(batch)
    return count


def _write_jsonl(source: Source, path: Path) -> int:
    count, encoder = 0, msgspec.json.Encoder()
    with path.open("wb") as file:
        for batch in source.batches():
            file.write(encoder.encode_lines(batch.to_pylist(maps_as_pydicts="lossy")))
            count += len(batch)
    return count


def _write_csv(source: Source, path: Path) -> int:
    count, names = 0, source.table.schema.names
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)  # so that null differs from ""
        writer.writerow(names)
        for batch in source.batches():
            writer.writerows(map(_defused, names, row, strict=True) for row in flat_rows(batch))
            count += len(batch)
    return count


def _defused(column: str, cell: object) -> object:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str) or not _FORMULA.match(cell):
        return cell
    # Some of Yelp's ids begin with a dash. They can call nothing, and must still match.
    return cell if column.endswith("_id") and _PLAIN_ID.fullmatch(cell) else f"'{cell}"


WRITERS = {"parquet": _write_parquet, "jsonl": _write_jsonl, "csv": _write_csv}
