"""Finds the files that paths name, and shares them out among tasks."""

import glob
import heapq
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

from whyrec.errors import WhyrecError
from whyrec.jobs.ingest.formats import json_records
from whyrec.jobs.ingest.formats.streams import HEAD_BYTES, MAX_RECORD_CHARACTERS, is_ignored
from whyrec.jobs.ingest.parsing.pieces import Piece
from whyrec.jobs.ingest.parsing.rows import printable

MIN_TASK_BYTES = 8 << 20
MAX_TASK_BYTES = 256 << 20


@dataclass(frozen=True)
class Input:
    path: str
    size: int
    modified_ns: int
    is_named: bool  # by its own path, rather than found in a folder or by a glob

    @property
    def fingerprint(self) -> str:
        return f"{self.size}:{self.modified_ns}"

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(self.modified_ns / 1e9, UTC)


def find(paths: Sequence[str]) -> list[Input]:
    """Each file once, by its real path. A glob may match nothing, as on a night without input."""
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


def _matches(file: Path, pattern: Path) -> bool:
    if "**" in pattern.parts:
        return fnmatch(str(file), str(pattern).replace("**/", "*"))
    return any(place.match(str(pattern)) for place in (file, *file.parents))


def _absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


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
    if file.size > size and "\n{".encode(encoding) == b"\n{":
        with suppress(OSError), Path(file.path).open("rb") as stream:  # the task reports a failure
            head = stream.read(HEAD_BYTES).decode(encoding, "replace").removeprefix("\ufeff")
            if head.startswith("{") and json_records.is_lines(head.replace("\r", "")):
                cuts = {0, file.size}
                for offset in range(size, file.size, size):
                    stream.seek(offset)
                    if stream.readline(MAX_RECORD_CHARACTERS).endswith(b"\n"):
                        cuts.add(min(stream.tell(), file.size))
                return [Piece(file.path, *ends, is_whole=False) for ends in pairwise(sorted(cuts))]
    return [Piece(file.path, 0, file.size)]
