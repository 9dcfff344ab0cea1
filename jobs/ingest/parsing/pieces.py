"""A piece of a file to a stream of rows, and a summary that says whether they may be used."""

import errno
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.jobs.ingest.formats import nested
from whyrec.jobs.ingest.formats.records import BadFileError, Broken, Record
from whyrec.jobs.ingest.formats.streams import DAMAGE, members
from whyrec.jobs.ingest.formats.workbooks import Sheet
from whyrec.jobs.ingest.parsing import rows
from whyrec.jobs.ingest.parsing.dates import Dates
from whyrec.jobs.ingest.parsing.forgotten import Forgotten
from whyrec.jobs.ingest.parsing.objects import open_object
from whyrec.jobs.ingest.parsing.reader import Reader, Records, UnknownLayoutError, needs
from whyrec.jobs.ingest.parsing.summary import Summary
from whyrec.jobs.ingest.parsing.values import STARS
from whyrec.jobs.ingest.sources import catalog, yelp
from whyrec.jobs.ingest.sources.layout import Layout, has
from whyrec.settings import IngestSettings
from whyrec.storage.s3 import S3

_MAX_NAMED = 12
_DOCUMENT = re.compile(r"(readme|licen[cs]e)(\.txt)?|.*\.(pdf|md|jpe?g|png)", re.IGNORECASE)
_FAULTS = (
    BadFileError,
    RecursionError,
    OSError,
    UnicodeError,
    OverflowError,
    pa.ArrowInvalid,
    *DAMAGE,
)

_SIGNED = "review_id|user_id|reviewer_id|customer_id|username|user|reviewer"
OWN, NESTED = "own", "nested"  # a file's records, and the reviews inside them


@dataclass(frozen=True)
class Piece:
    """A whole file or, of a big file of JSON lines, the bytes from `start` to `end`."""

    path: str
    start: int
    end: int
    is_whole: bool = True
    s3: S3 | None = None

    def open(self) -> Any:
        if self.is_whole:
            return open_object(self.s3, self.path) if self.s3 else Path(self.path).open("rb")
        file = pa.PythonFile(open_object(self.s3, self.path)) if self.s3 else pa.OSFile(self.path)
        return file.get_stream(self.start, self.end - self.start)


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


class Parser:
    """Parses one piece. A refusal comes last, in the summary: rows before it must be dropped."""

    def __init__(
        self, piece: Piece, settings: IngestSettings, today: date, forgotten: Forgotten
    ) -> None:
        self._piece, self._settings, self._today = piece, settings, today
        self._forgotten = forgotten
        known = catalog.layouts(settings)
        self._layout_of = partial(catalog.layout_of, known=known)
        self._reader = Reader(settings, self._layout_of, piece.is_whole)
        self._layout_named = {layout.name: layout for layout in known}
        self._unknown_sheets: list[str] = []
        # Of the member being read:
        self._dates: Dates
        self._layouts: dict[str, Layout] = {}  # for OWN, NESTED and any declared layout
        self._nests: list[str] = []
        self._has_text = False
        self._summary = Summary()
        self._position = piece.start  # a piece has fewer rows than bytes, so they stay in order

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        name = ""
        try:
            with self._piece.open() as source:
                for name, stream in members(source):
                    yield from self._member(name, stream)
                    name = ""
        except _FAULTS as error:
            where = f"in {name}, " if name else ""
            self._summary.refusals.append(where + _explain(error))
            self._summary.may_pass = _is_system_fault(error)
        if not self._summary.layouts:
            self._summary.refusals += self._unknown_sheets
        yield from self._rows("summary", {"record": pa.array([json.dumps(vars(self._summary))])})

    def _member(self, name: str, stream: io.BufferedReader) -> Iterator[pa.RecordBatch]:
        file_name = PurePath(name or self._piece.path).name
        if stream.peek().startswith(b"%PDF") or _DOCUMENT.fullmatch(file_name):
            return self._skip(name, "a document")
        settings = self._settings
        self._dates = Dates(settings.day_first, self._today, settings.time_zones)
        self._layouts, self._nests, self._has_text = {}, [], False
        try:
            for batch in self._reader.batches(stream, file_name):
                if skipped := (yield from self._batch(batch, name)):
                    return self._skip(name, skipped)
        except UnknownLayoutError as error:
            if error.is_near_miss or not isinstance(stream, Sheet):
                raise
            self._skip(name, "no known layout")  # notes and charts lie beside the reviews
            self._unknown_sheets.append(f"in {name}, {error}")
        self._summary.left_empty += Counter({"relative dates": self._dates.relative})
        return None

    def _batch(self, batch: Records, member: str) -> Generator[pa.RecordBatch, None, str | None]:
        """Returns the name of the member's layout if that holds nothing of use."""
        records, declared, broken = _sorted_out(batch)
        own = self._layouts.get(OWN) or self._layout_of(_names(records))
        if own and own.holds == "nothing":
            return own.name
        are_reviews = own is not None and own.holds == "reviews"
        if not self._nests and not (are_reviews and OWN in self._layouts):
            self._nests = nested.nests(records, are_reviews)
        if self._nests:
            inner = [each for record in records for each in nested.reviews_in(record, self._nests)]
            broken += [each for each in inner if isinstance(each, Broken)]
            yield from self._convert(NESTED, [each for each in inner if isinstance(each, dict)])
            records = records if self._stand_alone(_names(records)) else []
        self._summary.read += len(broken)
        yield from self._rejects(rows.broken(broken))
        yield from self._convert(OWN, records)
        for other, its_records in declared.items():
            if self._layout_named[other].holds == "nothing":
                self._skip(member, other)
            else:
                yield from self._convert(other, its_records)
        return None

    def _stand_alone(self, names: list[str]) -> bool:
        """Whether records that hold reviews are items, or reviews too, and not just their frame."""
        layout = self._layout_of(names)
        return layout is not None and (layout.holds == "items" or has(names, _SIGNED))

    def _recognise(self, part: str, names: list[str]) -> Layout:
        layout = self._layout_named.get(part) or self._layout_of(names)
        if not layout or (part == NESTED and layout.holds != "reviews"):
            raise self._reader.unknown(", ".join(names), [names])
        if lacking := layout.lacking(names):
            raise BadFileError(
                f"the settings name {lacking[0]!r}, but its columns are {names[:_MAX_NAMED]}"
            )
        _extend(self._summary.layouts, [layout.name])
        return layout

    def _convert(self, part: str, records: list[Record]) -> Iterator[pa.RecordBatch]:
        if not records:
            return
        layout = self._layouts.get(part) or self._recognise(part, _names(records))
        batch = rows.Batch(records, layout)
        self._summary.read += len(records)
        yield from self._items(batch, records) if layout.holds == "items" else self._reviews(batch)
        yield from self._rejects(batch.rejects())
        self._summary.left_empty += batch.left_empty
        self._layouts[part] = batch.layout

    def _items(self, batch: rows.Batch, records: list[Record]) -> Iterator[pa.RecordBatch]:
        items = batch.items()
        if not self._nests and batch.are_reviews():
            missing = catalog.missing(_names(records), self._settings)
            raise BadFileError(
                f"its columns {batch.unused_columns()[:_MAX_NAMED]} suggest reviews, not items. "
                f"{needs(missing)}. If it does list items, leave those out"
            )
        return self._rows("item", items)

    def _reviews(self, batch: rows.Batch) -> Iterator[pa.RecordBatch]:
        summary = self._summary
        reviews, mentions = batch.reviews(self._dates, self._settings.rating_scale or STARS)
        reviews = self._remembered(reviews)
        summary.kinds["former id"] += pc.count(reviews["former_id"]).as_py()
        profile = batch.profile(reviews)
        summary.profile.update(profile)
        for rating, count in batch.ratings.items():
            if rating is not None:
                summary.ratings[f"{rating:.2g}"] += count
        self._has_text |= profile["text"] > 0
        if batch.layout.is_general or not self._has_text:
            _extend(summary.unused, batch.unused_columns()[:_MAX_NAMED])
            del summary.unused[_MAX_NAMED:]
        yield from self._rows("review", reviews)
        yield from self._rows("mention", mentions)

    def _remembered(self, arrays: rows.Arrays) -> rows.Arrays:
        """Reviews or rejects, without those of erased users."""
        if not self._forgotten:
            return arrays
        users = pc.coalesce(arrays["user_id"], arrays.get("former_user", arrays["user_id"]))
        is_theirs = self._forgotten.wrote(users, arrays.get("record"))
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


def _names(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records)))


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
