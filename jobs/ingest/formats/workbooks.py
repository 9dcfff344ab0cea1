"""The sheets of an Excel workbook, each as the CSV that saving it would give."""

import csv
import io
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineWorkbook, CellError

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


class Sheet(io.BufferedReader):
    """Always in UTF-8, whatever the encoding of other dumps."""


def sheets(stream: IO[bytes], buffer_size: int) -> Iterator[tuple[str, Sheet]]:
    stream.seek(0)
    with CalamineWorkbook.from_filelike(stream) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(preserve_errors=True)
            csv.writer(text := io.StringIO()).writerows(map(_written, row) for row in rows)
            yield name, Sheet(io.BytesIO(text.getvalue().encode()), buffer_size)


def _written(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if cell < _EXACT_BELOW else f"{cell:.14E}"
    return cell.value if isinstance(cell, CellError) else cell
