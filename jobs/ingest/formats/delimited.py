"""Records from CSV and its kin. The header is the first row that a layout knows."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from whyrec.jobs.ingest.formats.records import BadFileError, Broken, Reason, Record
from whyrec.jobs.ingest.formats.streams import MAX_RECORD_CHARACTERS, Text, check_size
from whyrec.jobs.ingest.sources.layout import Layout

MAX_TITLE_LINES = 30
_DELIMITERS = ",\t;|"
# As databases, R, pandas and spreadsheets write an empty cell. "None" and "N/A" may be an author's.
_NULLS = frozenset(["\\N", "NULL", "null", "NA", "nan", "NaN", "NaT", "<NA>", "#N/A"])
_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)" *')
_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall)[ -]?)?"
    r"(?:totals?|totale|totaal|sum|summe|gesamt|count|average|avg|mean|median|moyenne|promedio"
    r"|mittelwert|durchschnitt)(?: (?:of )?(?:ratings?|scores?|stars|reviews))?[.:]?(?: \(.*\))?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"-?[\d.,% ]+(?:reviews|stars)?")


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    delimiter: str
    first_line: int
    quoted: bool

    def read(self, text: Text) -> Iterator[Record | Broken]:
        names, width = list(self.names), len(self.names)
        for cells, raw in self._rows(text):
            first = next(filter(None, map(str.strip, cells)), None)
            if cells == names or not first:
                continue
            if _TOTAL.fullmatch(first) and _is_totals(cells, width):
                yield Broken(raw.rstrip("\n"), first, Reason.TOTALS)
            elif len(cells) >= width and not any(cells[width:]):
                yield {n: "" if c in _NULLS else c for n, c in zip(names, cells, strict=False)}
            elif len(cells) < width and not raw.endswith("\n"):
                raise BadFileError("it is cut short: its last row is not whole")
            else:
                yield Broken(raw.rstrip("\n"), f"{len(cells)} cells under {width} column names")

    def _rows(self, text: Text) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and its text."""
        lines = islice(text, self.first_line, None)
        if not self.quoted:
            yield from ((line.rstrip("\n").split(self.delimiter), line) for line in lines)
            return
        taken: list[str] = []
        reader = _reader(_noting(lines, taken), self.delimiter, strict=True)
        while True:
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                cells = self._unquoted(taken, error, text.lines_read - len(taken) + 1)
            if self._are_rows(taken):
                yield from ((self._split(line), line) for line in taken)
            else:
                yield cells, "".join(taken)
            taken.clear()

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether two stray quotes have joined whole rows: prose has no such pattern of tabs."""
        is_joined = self.delimiter == "\t" and len(lines) > 1
        return is_joined and all(
            line.count("\t") == len(self.names) - 1 for line in lines if line.strip()
        )

    def _split(self, line: str) -> list[str]:
        """A line cut at every delimiter. Only the cells that are well quoted lose their quotes."""
        return [
            match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell
            for cell in line.rstrip("\n").split(self.delimiter)
        ]

    def _unquoted(self, lines: list[str], error: csv.Error, number: int) -> list[str]:
        """The cells of a row whose quotes turn out to be part of its text."""
        if len(lines) == 1 and "end of data" not in str(error):
            return self._split(lines[0])
        # Where the row should have ended is anyone's guess, and so is every row after it.
        raise BadFileError(f"it is cut short, or a quote in line {number} is not closed")


def _is_totals(cells: Sequence[str], width: int) -> bool:
    """Labels, figures and gaps. A whole row may be the rating of an item named Total."""
    filled = list(filter(None, map(str.strip, cells)))
    return len(filled) < width and all(_TOTAL.fullmatch(c) or _FIGURE.fullmatch(c) for c in filled)


def first_rows(head: str) -> list[tuple[int, str, list[str]]]:
    """The lines that may be a header, cut at each delimiter: number, delimiter and cells."""
    return [
        (number, delimiter, next(_reader(iter([line]), delimiter), []))
        for number, line in enumerate(head.split("\n")[: MAX_TITLE_LINES + 1])
        for delimiter in _DELIMITERS
    ]


def find_table(
    head: str, layout_of: Callable[[Sequence[str]], Layout | None], names: Sequence[str] = ()
) -> Table | None:
    """The table that text starts with. `names` are the columns of a file that has no header."""
    lines, rows = head.split("\n"), first_rows(head)
    for number, delimiter, cells in rows:
        if layout := layout_of(cells):
            # A layout without quoting gets some from the spreadsheet that saves it again.
            quoted = layout.quoted or delimiter != "\t" or '"' in lines[number]
            return Table(_without_blank_tail(cells), delimiter, number + 1, quoted)
    # With no header to mark the start, every line is a record, whether it fits or not.
    fits = [delimiter for _, delimiter, cells in rows if len(cells) == len(names) > 1]
    return Table(names, max(fits, key=fits.count), 0, True) if fits else None


def _without_blank_tail(names: list[str]) -> list[str]:
    while not names[-1].strip():
        names.pop()
    if twice := next((name for name in names if name.strip() and names.count(name) > 1), None):
        raise BadFileError(f"two columns are named {twice!a}")
    return names


def _reader(lines: Iterator[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _noting(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    size = 0
    for line in lines:
        size = size + len(line) if taken else len(line)
        check_size(size)
        taken.append(line)
        yield line
