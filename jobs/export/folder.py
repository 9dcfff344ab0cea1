"""A folder with a file for each table. All are drafted in `.whyrec/` before any is replaced."""

import errno
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.export.formats import WRITERS
from whyrec.jobs.export.sources import Source
from whyrec.tables import Table

_MAY_PASS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, None)


class Manifest(msgspec.Struct):
    dataset: str
    digests: dict[str, list[str]] = {}
    """Of each file's last two contents, as a crash may come before the new one is in place."""


class Folder:
    def __init__(self, path: Path, dataset: str, format: str) -> None:
        self.name = str(path / f"*.{format}")
        self._path, self._dataset, self._format = path, dataset, format
        self._own = path / ".whyrec"
        self._manifest = self._own / "manifest.json"

    @contextmanager
    def replacing(self, tables: Sequence[Table]) -> Iterator[Callable[[Source], int]]:
        """Gives a function that writes a table. The files change once the block has ended well."""
        files = list(map(self._file, tables))
        with self._explained(), self._alone():
            manifest = self._read_manifest()
            for file in files:
                manifest.digests[file.name] = _require_ours(file, manifest)
            yield self._write
            self._publish(files, manifest)

    def _write(self, source: Source) -> int:
        return WRITERS[self._format](source, self._draft(self._file(source.table)))

    def _publish(self, files: Sequence[Path], manifest: Manifest) -> None:
        for file in files:
            manifest.digests[file.name].append(_digest(self._draft(file)))
        self._draft(self._manifest).write_bytes(msgspec.json.encode(manifest))
        drafts = {file: self._draft(file) for file in (self._manifest, *files)}
        for file, draft in drafts.items():
            _flush(draft)
            if file.exists():
                shutil.copymode(file, draft)
        for file, draft in drafts.items():
            draft.replace(file)

    def _read_manifest(self) -> Manifest:
        try:
            manifest = msgspec.json.decode(self._manifest.read_bytes(), type=Manifest)
        except FileNotFoundError, msgspec.DecodeError:  # so no file is known to be ours
            return Manifest(self._dataset)
        if manifest.dataset != self._dataset:
            raise WhyrecError(
                f"{self._path} holds the export of dataset {manifest.dataset}. "
                "Give each dataset a folder of its own, as in exports/{dataset}."
            )
        return manifest

    def _file(self, table: Table) -> Path:
        return self._path / f"{table.name}.{self._format}"

    def _draft(self, file: Path) -> Path:
        return self._own / f"{file.name}.draft"

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Another dataset or workspace may be after the same folder."""
        self._own.mkdir(parents=True, exist_ok=True)
        with FileLock(self._own / "lock"):
            try:
                yield
            finally:
                for draft in list(self._own.glob("*.draft")):  # a killed export's too
                    draft.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = TemporaryError if error.errno in _MAY_PASS else WhyrecError
            raise kind(f"Cannot export to {self._path}: {error}") from None


def _require_ours(file: Path, manifest: Manifest) -> list[str]:
    """The digest of the file, if there is one."""
    if not file.exists(follow_symlinks=False):
        return []
    known = manifest.digests.get(file.name, [])
    if known and file.is_file(follow_symlinks=False) and (digest := _digest(file)) in known:
        return [digest]
    raise WhyrecError(
        f"whyrec did not write {file} as it is now, and will not replace it. "
        "Move it away, or export to another folder."
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    """Or a power cut could keep the rename and lose the content."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
