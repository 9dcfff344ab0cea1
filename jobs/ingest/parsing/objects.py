"""Dumps in S3: listed like a folder's files, and read in ranges, so none is copied to a disk."""

import errno
import glob
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from pyarrow.fs import FileInfo, FileSelector, FileType

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.ingest.formats.streams import is_ignored
from whyrec.storage.s3 import S3, bucket_and_key

RANGE_BYTES = 8 << 20


def candidates(s3: S3, address: str) -> dict[str, FileInfo]:
    """By address, the objects at `address` or, if that is a glob, below its fixed part."""
    bucket, key = bucket_and_key(address)
    fixed = "/".join(takewhile(lambda part: glob.escape(part) == part, key.split("/")))
    with s3.explaining(address):
        store = s3.bucket(bucket, is_patient=False)
        (named,) = store.get_file_info([key])
        is_missing = named.type == FileType.NotFound
        found = [named] if named.is_file else list(_below(store, fixed if is_missing else key))
    if is_missing and key == fixed and not address.endswith("/"):
        raise WhyrecError(f"No such object or prefix: {address}. If it may be empty, add a /.")
    # An empty object is a folder's marker, or a writer's, such as _SUCCESS.
    dumps = (each for each in found if each.size and not is_ignored(each.base_name))
    return {f"s3://{bucket}/{each.path}": each for each in dumps}


def _below(store: Any, prefix: str) -> Iterator[FileInfo]:
    listed = store.get_file_info_selector(FileSelector(prefix))
    if any(each.base_name == "_delta_log" for each in listed):  # a warehouse is not a dump
        return
    for each in listed:
        if each.is_file:
            yield each
        elif not is_ignored(each.base_name):
            yield from _below(store, each.path)


def exists(s3: S3, address: str) -> bool:
    bucket, key = bucket_and_key(address)
    with s3.explaining(address):
        (found,) = s3.bucket(bucket, is_patient=False).get_file_info([key])
    return bool(found.is_file)


def open_object(s3: S3, address: str) -> io.BufferedReader:
    return io.BufferedReader(_Ranges(s3, address), RANGE_BYTES)


class _Ranges(io.RawIOBase):
    """An object as a raw file. A failure has an errno, so it is not blamed on the dump."""

    def __init__(self, s3: S3, address: str) -> None:
        self._s3, self._address = s3, address
        bucket, key = bucket_and_key(address)
        with self._failing_as_a_disk_does():
            self._file = s3.bucket(bucket).open_input_file(key)
        self._size, self._position = self._file.size(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, "a position before its start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        with self._failing_as_a_disk_does():
            self._file.seek(self._position)
            chunk = self._file.read(min(len(buffer), self._size - self._position))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)

    @contextmanager
    def _failing_as_a_disk_does(self) -> Iterator[None]:
        try:
            with self._s3.explaining(self._address):
                yield
        except (WhyrecError, TemporaryError) as error:
            raise OSError(errno.EIO, str(error)) from None
