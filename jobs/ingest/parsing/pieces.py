"""A piece of a file to a stream of rows, and a summary that says whether they may be used."""

import errno
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyrec.jobs.ingest.formats import delimited, json_records
from whyrec.jobs.ingest.formats.records import BadFileError, Broken, Record
from whyrec.jobs.ingest.formats.streams import DAMAGE, Text, members
from whyrec.jobs.ingest.parsing import rows
from whyrec.jobs.ingest.parsing.dates import Dates
from whyrec.jobs.ingest.parsing.forgotten import Forgotten
from whyrec.jobs.ingest.sources import amazon, catalog, tripadvisor, yelp
from whyrec.jobs.ingest.sources.layout import Layout
from whyrec.settings import IngestSettings

BATCH_RECORDS = 5_000
BATCH_CHARACTERS = 4_000_000
_MAX_NAMED = 12
_DOCUMENT = re.compile(r"(readme|licen[cs]e)(\.txt)?|.*\.(pdf|md|jpe?g|png)", re.IGNORECASE)
_EXCERPT = re.compile(r""": it starts with (['"])(?:\\.|(?!\1).)*\1""")
_FAULTS = (
    BadFileError,
    RecursionError,
    OSError,
    UnicodeError,
    OverflowError,
    pa.ArrowInvalid,
    *DAMAGE,
)

Records = list[Record | Broken]


@dataclass(frozen=True)
class Piece:
    """A whole file or, of a big file of JSON lines, the bytes from `start` to `end`."""

    path: str
    start: int
    end: int
    is_whole: bool = True


@dataclass(frozen=True)
class Tasks:
    """What Spark's workers run: turns the numbers of tasks into the rows of their pieces."""

    pieces: Sequence[Sequence[Piece]]
    settings: IngestSettings
    today: date
    forgotten: Forgotten

    def __call__(self, numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in chain.from_iterable(batch.column(0).to_pylist() for batch in numbers):
            for piece in self.pieces[number]:
                yield from Parser(piece, self.settings, self.today, self.forgotten)


@dataclass
class Summary:
    """What was found in a piece or, once its pieces are added up, in a file."""

    read: int = 0
    forgotten: int = 0  # records of erased users, which become no row
    layouts: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unused: list[str] = field(
        default_factory=list
    )  # columns of a general table, or of one with no text
    refusals: list[str] = field(default_factory=list)
    may_pass: bool = False  # the refusal is the system's fault, not the file's
    examples: dict[str, str] = field(default_factory=dict)  # a value at fault for each reason
    kinds: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    profile: Counter[str] = field(default_factory=Counter)

    def add(self, encoded: str) -> None:
        piece = json.loads(encoded)
        self.examples = piece.pop("examples") | self.examples
        self.may_pass |= piece.pop("may_pass")
        for name, value in piece.items():
            more = Counter(value) if isinstance(value, dict) else value
            setattr(self, name, getattr(self, name) + more)

    def without_excerpts(self) -> Self:
        """Fit to be stored: an excerpt has no known author, so it could never be erased."""
        return replace(self, examples={}, refusals=[_EXCERPT.sub("", r) for r in self.refusals])


class Parser:
    """Parses one piece. A refusal comes last, in the summary: rows before it must be dropped."""

    def __init__(
        self, piece: Piece, settings: IngestSettings, today: date, forgotten: Forgotten
    ) -> None:
        self._piece, self._settings, self._today = piece, settings, today
        self._forgotten = forgotten
        known = catalog.layouts(settings)
        self._layout_of = partial(catalog.layout_of, known=known)
        self._layout_named = {layout.name: layout for layout in known}
        self._has_text = False  # whether the member being read has shown any
        self._summary = Summary()
        self._position = piece.start  # a piece has fewer rows than bytes, so they stay in order

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        name = ""
        try:
            with self._open() as source:
                for name, stream in members(source):
                    yield from self._member(name, stream)
                    name = ""
        except _FAULTS as error:
            where = f"in {name}, " if name else ""
            self._summary.refusals.append(where + _explain(error))
            self._summary.may_pass = _is_system_fault(error)
        yield from self._rows("summary", {"record": pa.array([json.dumps(vars(self._summary))])})

    def _open(self) -> Any:
        piece = self._piece
        if piece.is_whole:
            return Path(piece.path).open("rb", buffering=0)
        return pa.OSFile(piece.path).get_stream(piece.start, piece.end - piece.start)

    def _member(self, name: str, stream: io.BufferedReader) -> Iterator[pa.RecordBatch]:
        file_name = PurePath(name or self._piece.path).name
        if stream.peek().startswith(b"%PDF") or _DOCUMENT.fullmatch(file_name):
            return self._skip(name, "a document")
        dates, layout = Dates(self._settings.day_first, self._today), None
        self._has_text = False
        for batch in self._batches(stream, file_name):
            records, declared, broken = _sorted_out(batch)
            layout = layout or self._recognise(records)
            if layout and layout.holds == "nothing":
                return self._skip(name, layout.name)
            if broken:
                self._summary.read += len(broken)
                yield from self._rejects(rows.broken(broken))
            if layout and records:
                yield from self._convert(records, layout, dates)
            for other, its_records in declared.items():
                if self._layout_named[other].holds == "nothing":
                    self._skip(name, other)
                else:
                    _extend(self._summary.layouts, [other])
                    yield from self._convert(its_records, self._layout_named[other], dates)
        return None

    def _batches(self, stream: io.BufferedReader, file_name: str) -> Iterator[Records]:
        if stream.peek().startswith(b"PAR1"):
            table = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            for batch in table.iter_batches(BATCH_RECORDS, use_threads=False):
                yield batch.to_pylist(maps_as_pydicts="lossy")
        else:
            with closing(Text(stream, self._settings.encoding)) as text:
                yield from _batched(self._records(text, file_name), text)

    def _records(self, text: Text, file_name: str) -> Iterable[Record | Broken]:
        head = text.head
        if not self._piece.is_whole:
            return json_records.read_lines(text)
        if not json_records.is_documents(head):
            if table := delimited.find_table(head, self._layout_of, self._settings.header):
                return table.read(text)
            for blocks in (amazon.BLOCKS, tripadvisor.BLOCKS):
                if blocks.mark.search(head):
                    return blocks.read(text, file_name)
        if json_records.is_lines(head):
            return json_records.read_lines(text)
        if json_records.is_documents(head):
            return json_records.read_documents(text, self._is_review)
        if any(not line.isspace() for line in text):
            raise _unknown(head)
        return []

    def _is_review(self, record: Record) -> bool:
        return (layout := self._layout_of(record)) is not None and layout.holds == "reviews"

    def _recognise(self, records: list[Record]) -> Layout | None:
        names = list(dict.fromkeys(chain.from_iterable(records)))
        layout = self._layout_of(names)
        if records and not layout:
            raise _unknown(", ".join(names))
        if layout and (lacking := layout.lacking(names)):
            raise BadFileError(
                f"the settings name {lacking[0]!r}, but its columns are {names[:_MAX_NAMED]}"
            )
        if layout and layout.holds != "nothing":
            self._summary.layouts.append(layout.name)
        return layout

    def _convert(
        self, records: list[Record], layout: Layout, dates: Dates
    ) -> Iterator[pa.RecordBatch]:
        batch = rows.Batch(records, layout)
        self._summary.read += len(records)
        if layout.holds == "items":
            yield from self._rows("item", batch.items())
        else:
            reviews, mentions = batch.reviews(dates, self._settings.rating_scale)
            reviews = self._remembered(reviews)
            profile = batch.profile(reviews)
            self._summary.profile.update(profile)
            self._has_text |= profile["text"] > 0
            if layout.is_general or not self._has_text:
                _extend(self._summary.unused, batch.unused_columns()[:_MAX_NAMED])
                del self._summary.unused[_MAX_NAMED:]
            yield from self._rows("review", reviews)
            yield from self._rows("mention", mentions)
        yield from self._rejects(batch.rejects())

    def _remembered(self, arrays: rows.Arrays) -> rows.Arrays:
        """Reviews or rejects, without those of erased users."""
        if not self._forgotten:
            return arrays
        is_theirs = self._forgotten.wrote(arrays["user_id"], arrays.get("record"))
        self._summary.forgotten += is_theirs.true_count
        return {name: array.filter(pc.invert(is_theirs)) for name, array in arrays.items()}

    def _rejects(self, rejects: rows.Arrays) -> Iterator[pa.RecordBatch]:
        rejects = self._remembered(rejects)
        for reason, detail in zip(
            rejects["reason"].to_pylist(), rejects["detail"].to_pylist(), strict=True
        ):
            self._summary.reasons[reason] += 1
            self._summary.examples.setdefault(reason, detail)
        return self._rows("reject", rejects)

    def _skip(self, name: str, what: str) -> None:
        _extend(self._summary.skipped, [f"{name} ({what})" if name else what])

    def _rows(self, kind: str, arrays: rows.Arrays) -> Iterator[pa.RecordBatch]:
        if size := max(map(len, arrays.values()), default=0):
            start, self._position = self._position, self._position + size
            self._summary.kinds[kind] += size
            arrays = arrays | {
                "kind": pa.repeat(kind, size),
                "source_file": pa.repeat(self._piece.path, size),
                "position": pa.arange(start, start + size),
            }
            columns = [
                arrays[f.name] if f.name in arrays else pa.nulls(size, f.type) for f in rows.SCHEMA
            ]
            yield pa.record_batch(columns, schema=rows.SCHEMA)


def _sorted_out(batch: Records) -> tuple[list[Record], dict[str, list[Record]], list[Broken]]:
    """The records of the file's own layout, those that declare another, and the broken ones."""
    records, declared, broken = [], defaultdict(list), []
    for record in batch:
        if isinstance(record, Broken):
            broken.append(record)
        elif "type" in record and (layout := yelp.declared_layout(record)):
            declared[layout].append(record)
        else:
            records.append(record)
    return records, declared, broken


def _extend(names: list[str], more: list[str]) -> None:
    names += [name for name in more if name not in names]


def _batched(records: Iterable[Record | Broken], text: Text) -> Iterator[Records]:
    batch: Records = []
    limit = BATCH_CHARACTERS
    for record in records:
        batch.append(record)
        if text.characters_read > limit or len(batch) == BATCH_RECORDS:
            yield batch
            batch, limit = [], text.characters_read + BATCH_CHARACTERS
    yield batch


def _unknown(start: str) -> BadFileError:
    first_line = start.strip().partition("\n")[0]
    return BadFileError(
        f"it has no known layout: it starts with {first_line[:200]!r}. Reviews "
        "need an item, a rating, and a user or a text: name their columns in ingest.columns, or "
        "all the columns of a file without a header in ingest.header"
    )


def _explain(error: Exception) -> str:
    if isinstance(error, BadFileError):
        return str(error)
    if isinstance(error, RecursionError):
        return "a record is nested too deeply"
    if isinstance(error, UnicodeError):
        return f"it is not in the encoding of ingest.encoding: {error}"
    return (
        f"it {'cannot be read' if _is_system_fault(error) else 'is cut short or damaged'}: {error}"
    )


def _is_system_fault(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
