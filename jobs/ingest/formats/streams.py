"""A file's bytes as streams: through compression and archives, then as text within limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from functools import partial
from pathlib import PurePath
from typing import Any

from python_calamine import CalamineError

from whyrec.jobs.ingest.formats.records import BadFileError
from whyrec.jobs.ingest.formats.workbooks import Sheet, sheets

MAX_RECORD_CHARACTERS = 16_000_000
MAX_WRAPPINGS = 5
HEAD_BYTES = 1 << 16
DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    CalamineError,
    NotImplementedError,  # a zip or Parquet feature that does not exist
)

# Big dumps are packed with `zstd --long=31`, whose window is past the default limit.
_open_zstd = partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31})
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    b"P*M\x18": _open_zstd,  # as pzstd starts a file
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_UNFINISHED = (".part", ".partial", ".crdownload", ".tmp")
_HIDDEN_BY_WINDOWS = ("thumbs.db", "desktop.ini")


def is_ignored(name: str) -> bool:
    """Whether a file or folder is hidden, or still being written."""
    is_hidden = name.startswith((".", "~$", "__MACOSX")) or name.lower() in _HIDDEN_BY_WINDOWS
    return is_hidden or name.endswith(_UNFINISHED)


def members(source: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, io.BufferedReader]]:
    """Each plain file in a binary stream, by its name in the archive ("" outside one)."""
    if depth > MAX_WRAPPINGS:
        raise BadFileError(f"it is compressed or archived more than {MAX_WRAPPINGS} times over")
    stream = io.BufferedReader(source, HEAD_BYTES)
    head = stream.peek()
    decompress = next(
        (use for magic, use in _DECOMPRESSORS.items() if head.startswith(magic)), None
    )
    if decompress:
        yield from members(decompress(stream), name, depth + 1)
    elif head.startswith(b"PK\3\4") or head[257:263] in (b"ustar\0", b"ustar "):
        for inner, content in (_unzip if head.startswith(b"PK\3\4") else _untar)(stream):
            if isinstance(content, Sheet):
                yield f"{name} sheet {inner}".lstrip(), content
            elif not any(map(is_ignored, PurePath(inner).parts)):
                yield from members(content, inner, depth + 1)
    else:
        yield name, stream


def _unzip(stream: io.BufferedReader) -> Iterator[tuple[str, Any]]:
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" in archive.namelist():
            yield from sheets(stream, HEAD_BYTES)
            return
        if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
            raise BadFileError("it is an office document but no .xlsx: save the sheet as CSV")
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                try:
                    yield member.filename, archive.open(member)
                except RuntimeError as error:  # a password, or a method that Python lacks
                    raise BadFileError(f"it cannot be unzipped: {error}") from error


def _untar(stream: io.BufferedReader) -> Iterator[tuple[str, Any]]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.isfile():
                yield member.name, archive.extractfile(member)
    # tarfile takes a cut between two members for the end, where a whole archive has more zeros.
    if not sum(map(len, iter(partial(stream.read, HEAD_BYTES), b""))):
        raise EOFError("the archive has no end")


class Text:
    """A stream as text with "\\n" for line ends.

    A byte that the encoding forbids becomes a lone surrogate, which no table accepts: it costs
    the one record that needs it, and is named there.
    """

    def __init__(self, stream: io.BufferedReader, encoding: str) -> None:
        self.characters_read = self.lines_read = 0
        encoding = "utf-8" if isinstance(stream, Sheet) else encoding
        if (
            stream.peek().startswith(codecs.BOM_UTF8)
            and "utf-8" not in codecs.lookup(encoding).name
        ):
            raise BadFileError(f"it is marked as UTF-8, but ingest.encoding is {encoding}")
        head = stream.peek().decode(encoding, "replace").removeprefix("\ufeff")
        if len(_CONTROL.findall(head, 0, 200)) > 3:
            raise BadFileError("it is not text, or it needs ingest.encoding, such as utf-16")
        self.head = head.replace("\r\n", "\n").replace("\r", "\n")
        self._stream = io.TextIOWrapper(stream, encoding, "surrogateescape")

    def close(self) -> None:
        self._stream.close()

    def read(self, size: int) -> str:
        chunk = self._stream.read(size)
        self.characters_read += len(chunk)
        return chunk

    def __iter__(self) -> Iterator[str]:
        for line in iter(partial(self._stream.readline, MAX_RECORD_CHARACTERS + 1), ""):
            self.characters_read += check_size(len(line))
            self.lines_read += 1
            yield line.removeprefix("\ufeff")  # files joined with `cat` have a mark at each seam


def check_size(characters: int) -> int:
    if characters > MAX_RECORD_CHARACTERS:
        raise BadFileError(f"a record is longer than {MAX_RECORD_CHARACTERS:,} characters")
    return characters
