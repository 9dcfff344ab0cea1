"""Tells an erased user's records from the rest, given only a hash of the id."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import pyarrow as pa

MAX_ID_CHARACTERS = 128
_FIELD = re.compile(r"""[^"',;:|=<>{}\[\]\t\r\n]+""")
_WORD = re.compile(r"[\w@+-]+")
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["'/\\]|\\[tn]""")


def user_hash(user: str) -> str:
    return hashlib.sha256(user.encode(errors="backslashreplace")).hexdigest()


@dataclass(frozen=True)
class Forgotten:
    hashes: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def wrote(self, users: pa.Array, records: pa.Array | None = None) -> pa.Array:
        """Which rows are theirs. Where no author could be read, the raw record is searched."""
        raw = [None] * len(users) if records is None else records.to_pylist()
        rows = zip(users.to_pylist(), raw, strict=True)
        ids = ([user] if user else _possible_ids(record or "") for user, record in rows)
        return pa.array([not self.hashes.isdisjoint(map(user_hash, each)) for each in ids], "bool")


def _possible_ids(record: str) -> Iterator[str]:
    """Each word and field; and runs of fields, since an id may hold a comma or an apostrophe."""
    for text in {record, _ESCAPE.sub(_unescaped, record)}:
        yield from {*_WORD.findall(text), *text.split()}
        spans = [field.span() for field in _FIELD.finditer(text)]
        for first, (start, _) in enumerate(spans):
            ends = (spans[last][1] for last in range(first, len(spans)))
            for end in takewhile((start + MAX_ID_CHARACTERS).__ge__, ends):
                yield text[start:end].strip()


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0][1] not in "utn":
        return escape[0][1]
    halves = escape[0].encode().decode("unicode_escape")  # JSON spells an emoji as two
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
