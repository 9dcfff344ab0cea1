"""One plain file to batches of records, in whichever format it turns out to have."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import pyarrow.parquet as pq

from whyrec.jobs.ingest.formats import delimited, json_records
from whyrec.jobs.ingest.formats.records import BadFileError, Broken, Record
from whyrec.jobs.ingest.formats.streams import Text
from whyrec.jobs.ingest.sources import amazon, catalog, tripadvisor
from whyrec.jobs.ingest.sources.layout import Layout
from whyrec.settings import IngestSettings

BATCH_RECORDS = 5_000
BATCH_CHARACTERS = 4_000_000
_NEEDS = {"item_id": "an item", "rating": "a rating", "user_id": "a user or a text"}

Records = list[Record | Broken]


class UnknownLayoutError(BadFileError):
    def __init__(self, first_line: str, missing: Sequence[str]) -> None:
        super().__init__(
            f"it has no known layout: it starts with {first_line[:200]!r}. {needs(missing)}, or "
            "all the columns of a file without a header in ingest.header"
        )
        self.is_near_miss = list(missing) in (["item_id"], ["rating"])


@dataclass(frozen=True)
class Reader:
    settings: IngestSettings
    layout_of: Callable[[Collection[str]], Layout | None]
    is_whole: bool  # or else it reads a run of JSON lines

    def batches(self, stream: io.BufferedReader, file_name: str) -> Iterator[Records]:
        if stream.peek().startswith(b"PAR1"):
            table = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            for batch in table.iter_batches(BATCH_RECORDS, use_threads=False):
                yield batch.to_pylist(maps_as_pydicts="lossy")
        else:
            with closing(Text(stream, self.settings.encoding)) as text:
                yield from _batched(self._records(text, file_name), text)

    def _records(self, text: Text, file_name: str) -> Iterable[Record | Broken]:
        head = text.head
        if not self.is_whole:
            return json_records.read_lines(text)
        if not json_records.is_documents(head):
            if table := delimited.find_table(head, self.layout_of, self.settings.header):
                return table.read(text)
            for blocks in (amazon.BLOCKS, tripadvisor.BLOCKS):
                if blocks.mark.search(head):
                    return blocks.read(text, file_name)
        if json_records.is_lines(head):
            return json_records.read_lines(text)
        if json_records.is_documents(head):
            return json_records.read_documents(text, self._is_review)
        if any(not line.isspace() for line in text):
            raise self.unknown(head, (cells for *_, cells in delimited.first_rows(head)))
        return []

    def _is_review(self, record: Record) -> bool:
        return (layout := self.layout_of(record)) is not None and layout.holds == "reviews"

    def unknown(self, start: str, headers: Iterable[list[str]]) -> UnknownLayoutError:
        missing = min((catalog.missing(names, self.settings) for names in headers), key=len)
        return UnknownLayoutError(start.strip().partition("\n")[0], missing)


def needs(missing: Sequence[str]) -> str:
    """Says which settings would make a table one of reviews."""
    keys = missing or list(_NEEDS)
    listed = ", and ".join(f"{_NEEDS[key]} (ingest.columns.{key})" for key in keys)
    return f"Reviews need {listed}: name {'that column' if len(keys) == 1 else 'those columns'}"


def _batched(records: Iterable[Record | Broken], text: Text) -> Iterator[Records]:
    batch: Records = []
    limit = BATCH_CHARACTERS
    for record in records:
        batch.append(record)
        if text.characters_read > limit or len(batch) == BATCH_RECORDS:
            yield batch
            batch, limit = [], text.characters_read + BATCH_CHARACTERS
    yield batch
