"""A snapshot is the training data for one cutoff and one choice of feature settings."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

from whyrec.errors import WhyrecError
from whyrec.settings import Settings
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES, MENTIONS, REVIEWS, TABLES

PARTS = tuple(table for table in TABLES.values() if table.partition == ("snapshot",))
"""The tables that have a partition for each snapshot."""


@dataclass(frozen=True)
class Snapshot:
    name: str
    as_of: date
    versions: dict[str, int] = field(compare=False)
    """Delta versions: those of the tables that it was made from or, once `pinned`, to read at."""
    code: str
    """A fingerprint of the code that made it."""
    content: str
    """A digest of its reviews, settings and code, but not of its cutoff."""

    @classmethod
    def all(cls, warehouse: Warehouse) -> Iterator[Self]:
        """The whole ones, the latest written first."""
        for name, entry in State(warehouse).of(EXAMPLES).items():
            if entry.is_complete:
                basis, as_of = entry.basis, date.fromisoformat(entry.basis["as_of"])
                yield cls(name, as_of, basis["versions"], basis["code"], basis["content"])

    @classmethod
    def find(cls, warehouse: Warehouse, name: str) -> Self | None:
        return next((each for each in cls.all(warehouse) if each.name == name), None)

    @classmethod
    def pinned(cls, warehouse: Warehouse, name: str) -> Self | None:
        """At today's versions, which VACUUM has spared and which a later rewrite leaves whole."""
        with warehouse.locks("snapshots"):
            if not (snapshot := cls.find(warehouse, name)):
                return None
            versions = {each.name: warehouse.version(each) for each in (*PARTS, REVIEWS, MENTIONS)}
            return replace(snapshot, versions=snapshot.versions | versions)

    @classmethod
    def require(cls, settings: Settings, as_of: date) -> Self:
        if snapshot := cls.pinned(Warehouse.of(settings), snapshot_name(settings, as_of)):
            return snapshot
        raise WhyrecError(
            f"Dataset {settings.dataset} has no snapshot for {as_of} with these feature settings. "
            "Run `whyrec features` with the same options first."
        )

    @contextmanager
    def writing(self, warehouse: Warehouse) -> Iterator[None]:
        """Hold this around the writes of its parts. It exists once they have all ended."""
        basis = vars(self) | {"as_of": str(self.as_of)}
        with warehouse.locks("snapshots"), State(warehouse).making(EXAMPLES, basis, self.name):
            yield


def snapshot_name(settings: Settings, as_of: date, *variant: object) -> str:
    return f"{as_of}-{digest(settings.features.model_dump_json(), *variant)}"


def cutoff_of(name: str) -> date:
    return date.fromisoformat(name.rpartition("-")[0])


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]
