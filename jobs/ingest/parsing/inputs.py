"""Finds the files that paths name, and shares them out among tasks."""

import glob
import heapq
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from pyarrow.fs import FileInfo

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.ingest.formats import json_records
from whyrec.jobs.ingest.formats.streams import HEAD_BYTES, MAX_RECORD_CHARACTERS, is_ignored
from whyrec.jobs.ingest.parsing import objects
from whyrec.jobs.ingest.parsing.pieces import Piece
from whyrec.jobs.ingest.parsing.rows import printable
from whyrec.settings import Settings
from whyrec.storage.s3 import S3, bucket_and_key, is_address

MIN_TASK_BYTES = 8 << 20
MAX_TASK_BYTES = 256 << 20


@dataclass(frozen=True)
class Input:
    path: str
    size: int
    modified_ns: int
    is_named: bool  # by its own path, rather than found in a folder or by a glob
    s3: S3 | None = None

    @property
    def fingerprint(self) -> str:
        return f"{self.size}:{self.modified_ns}"

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(self.modified_ns / 1e9, UTC)


def find(paths: Sequence[str], s3: S3 | None = None) -> list[Input]:
    """Each file once, by its real path. A glob may match nothing, as on a night without input."""
    local = _local([path for path in paths if not is_address(path)])
    return [*local, *_remote(list(filter(is_address, paths)), s3)] if s3 else local


def _remote(addresses: Sequence[str], s3: S3) -> list[Input]:
    found: dict[str, FileInfo] = {}
    for address in addresses:
        listed = objects.candidates(s3, address)
        found |= {path: listed[path] for path in matching(address, listed)}
    named = set(map(_absolute, addresses))
    # Whole seconds: some servers give a finer time in a listing than for one object.
    return [
        Input(path, each.size, each.mtime_ns // 10**9 * 10**9, Path(path) in named, s3)
        for path, each in sorted(found.items())
    ]


def _local(paths: Sequence[str]) -> list[Input]:
    files = sorted({file.resolve() for path in paths for file in _files(path)})
    for file in (file for file in map(str, files) if printable(file) != file):
        raise WhyrecError(f"Rename {printable(file)}: its name is not valid UTF-8.")
    named = set(map(_absolute, paths))
    return [
        Input(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, file in named)
        for file in files
    ]


def matching(path: str, known: Collection[str]) -> list[str]:
    """Those of the `known` files that a path names, whether or not they still exist."""
    named = _absolute(path)
    below = [file for file in known if Path(file).is_relative_to(named)]
    return below or [file for file in known if _matches(Path(file), named)]


def is_folder(path: str, known: Collection[str]) -> bool:
    """In S3, a folder is whatever has objects below it."""
    named = _absolute(path)
    return (
        any(named in Path(file).parents for file in known) if is_address(path) else named.is_dir()
    )


def may_exist(path: str, settings: Settings) -> bool:
    """True also where S3 cannot be asked."""
    with suppress(WhyrecError, TemporaryError):
        s3 = S3.holding([path], settings)
        return objects.exists(s3, path) if s3 else Path(path).exists()
    return True


def _matches(file: Path, pattern: Path) -> bool:
    return any(place.full_match(pattern) for place in (file, *file.parents))


def _absolute(path: str) -> Path:
    """An address becomes "s3:/bucket/key", which serves only to compare it with others."""
    return (
        Path("s3:", *bucket_and_key(path))
        if is_address(path)
        else Path(path).expanduser().resolve()
    )


def _files(path: str) -> Iterator[Path]:
    named = Path(path).expanduser()
    if named.exists():
        return _below(named)
    before_wildcard = next((folder for folder in named.parents if not _is_glob(str(folder))), named)
    if not (_is_glob(path) and before_wildcard.exists()):
        raise WhyrecError(f"No such file or folder: {path}")
    matches = glob.iglob(str(named), recursive=True)  # noqa: PTH207
    return (file for match in matches for file in _below(Path(match)))


def _is_glob(path: str) -> bool:
    return glob.escape(path) != path


def _below(path: Path) -> Iterator[Path]:
    if path.is_file() and not is_ignored(path.name):
        yield path
    elif path.is_dir():
        for folder, folders, names in os.walk(path, onerror=_unlistable, followlinks=True):
            # A Delta table is a warehouse that lies among its own inputs, not a dump.
            inside = (Path(folder, name) for name in folders if not is_ignored(name))
            folders[:] = [
                f.name for f in inside if not (f / "_delta_log").exists() and not _loops(f)
            ]
            files = (Path(folder, name) for name in names if not is_ignored(name))
            yield from filter(Path.is_file, files)


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)


def _unlistable(error: OSError) -> None:
    raise WhyrecError(f"Cannot list {error.filename}: {error.strerror}.")


def plan(files: Sequence[Input], cores: int, encoding: str) -> list[list[Piece]]:
    """The pieces that each task parses, in tasks of about equal size."""
    total = sum(file.size for file in files)
    count = max(1, min(cores, total // MIN_TASK_BYTES))
    count *= total // (count * MAX_TASK_BYTES) + 1
    pieces = [piece for file in files for piece in _pieces(file, total // count + 1, encoding)]
    tasks: list[list[Piece]] = [[] for _ in range(min(count, len(pieces)))]
    loads = [(0, number) for number in range(len(tasks))]
    for piece in sorted(pieces, key=lambda piece: piece.end - piece.start, reverse=True):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + piece.end - piece.start, lightest))
        tasks[lightest].append(piece)
    return tasks


def _pieces(file: Input, size: int, encoding: str) -> list[Piece]:
    """Only plain JSON lines can be cut: elsewhere a line end may lie inside a record."""
    whole = Piece(file.path, 0, file.size, s3=file.s3)
    if file.size > size and "\n{".encode(encoding) == b"\n{":
        with suppress(OSError), whole.open() as stream:  # the task reports a failure
            head = stream.read(HEAD_BYTES).decode(encoding, "replace").removeprefix("\ufeff")
            if head.startswith("{") and json_records.is_lines(head.replace("\r", "")):
                cuts = {0, file.size}
                for offset in range(size, file.size, size):
                    stream.seek(offset)
                    if stream.readline(MAX_RECORD_CHARACTERS).endswith(b"\n"):
                        cuts.add(min(stream.tell(), file.size))
                return [Piece(file.path, *ends, False, file.s3) for ends in pairwise(sorted(cuts))]
    return [whole]
