"""A snapshot is the training data for one cutoff and one choice of feature settings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Self

from whyrec.errors import WhyrecError
from whyrec.settings import Settings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES


@dataclass(frozen=True)
class Snapshot:
    name: str
    as_of: date
    versions: dict[str, int]
    """The Delta version of each table that it was made from or written to."""
    code: str
    """A digest of the code that made it."""
    content: str
    """A digest of its reviews, settings and code, but not of its cutoff."""

    @classmethod
    def all(cls, warehouse: Warehouse) -> Iterator[Self]:
        """`examples` is written last, so the note on its commit marks a whole snapshot."""
        passed: set[str] = set()
        for version, note in warehouse.notes(EXAMPLES):
            passed.update(note.get("withdrawn", ()))
            if "name" in note and note["name"] not in passed:
                passed.add(note["name"])
                versions = {**note["versions"], EXAMPLES.name: version}
                as_of = date.fromisoformat(note["as_of"])
                yield cls(note["name"], as_of, versions, note["code"], note["content"])

    @classmethod
    def find(cls, warehouse: Warehouse, name: str) -> Self | None:
        return next((each for each in cls.all(warehouse) if each.name == name), None)

    @classmethod
    def require(cls, settings: Settings, as_of: date) -> Self:
        if snapshot := cls.find(Warehouse.of(settings), snapshot_name(settings, as_of)):
            return snapshot
        raise WhyrecError(
            f"Dataset {settings.dataset} has no snapshot for {as_of} with these feature settings. "
            "Run `whyrec features` with the same options first."
        )


def snapshot_name(settings: Settings, as_of: date) -> str:
    return f"{as_of}-{digest(settings.features.model_dump_json())}"


def cutoff_of(name: str) -> date:
    return date.fromisoformat(name.rpartition("-")[0])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]
