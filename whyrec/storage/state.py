"""`stage_state`: what each derived table, or part of one, was last made from.

Delta has no transaction across tables, so a stage marks its row incomplete, writes, and then
completes it. Nothing here rests on Delta's history, which VACUUM and log expiry take away.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from whyrec import tables
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import STAGE_STATE, Table

WHOLE = ""
"""The part of a table that has no others."""

type Basis = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A row of `stage_state`."""

    table_name: str
    part: str
    basis: Basis
    is_complete: bool
    written_at: datetime


class State:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse

    def of(self, table: Table) -> dict[str, Entry]:
        """By part, the latest first."""
        latest_first = sorted(self._entries(), key=lambda each: each.written_at, reverse=True)
        return {each.part: each for each in latest_first if each.table_name == table.name}

    def basis(self, table: Table, part: str = WHOLE) -> Basis | None:
        """Of the last write that was seen through."""
        return entry.basis if (entry := self.of(table).get(part)) else None

    def is_made_from(self, table: Table, basis: Basis, part: str = WHOLE) -> bool:
        entry = self.of(table).get(part)
        return bool(entry and entry.is_complete and entry.basis == basis)

    @contextmanager
    def making(self, table: Table, basis: Basis, part: str = WHOLE) -> Iterator[None]:
        """Hold this around the writes. After a crash in it, the part is made again."""
        self.withdraw(table, part)
        yield
        self.record(table, basis, part)

    def record(self, table: Table, basis: Basis, part: str = WHOLE) -> None:
        with self._editing() as entries:
            entries[table.name, part] = Entry(table.name, part, basis, True, datetime.now(UTC))

    def withdraw(self, table: Table, *parts: str) -> None:
        with self._editing() as entries:
            for key in entries.keys() & {(table.name, part) for part in parts}:
                entries[key] = replace(entries[key], is_complete=False)

    def drop(self, table: Table, *parts: str) -> None:
        with self._editing() as entries:
            for part in parts:
                entries.pop((table.name, part), None)

    @contextmanager
    def _editing(self) -> Iterator[dict[tuple[str, str], Entry]]:
        with self.warehouse.writing(STAGE_STATE):
            before = {(each.table_name, each.part): each for each in self._entries()}
            yield (entries := dict(before))
            if entries != before or (entries and not self.warehouse.version(STAGE_STATE)):
                rows = [vars(each) | {"basis": json.dumps(each.basis)} for each in entries.values()]
                self.warehouse.overwrite(
                    STAGE_STATE, pa.Table.from_pylist(rows, STAGE_STATE.schema)
                )

    def _entries(self) -> list[Entry]:
        if not self.warehouse.version(STAGE_STATE):
            return list(_from_commit_notes(self.warehouse))
        rows = self.warehouse.read(STAGE_STATE).to_pylist()
        return [Entry(**row | {"basis": json.loads(row["basis"])}) for row in rows]


def _from_commit_notes(warehouse: Warehouse) -> Iterator[Entry]:
    """Up to 0.2.0 the state lay in commits' `userMetadata`. The first edit moves it here."""
    noted = {
        tables.EXAMPLES: ("name", "content"),
        tables.RECOMMENDATIONS: ("model", "source"),
        tables.ITEM_PROFILES: ("", "versions"),
    }
    for table, (names_part, telltale) in noted.items():
        passed: set[str] = set()
        for note, written_at in _notes(warehouse, table):
            passed.update(note.get("withdrawn", ()))
            if telltale in note and (part := note.get(names_part, WHOLE)) not in passed:
                passed.add(part)
                yield Entry(table.name, part, note, True, written_at)


def _notes(warehouse: Warehouse, table: Table) -> Iterator[tuple[Basis, datetime]]:
    """The latest first. Other tools write what they like there."""
    for commit in warehouse.open(table).history() if warehouse.exists(table) else ():
        with suppress(ValueError):
            if isinstance(note := json.loads(commit.get("userMetadata") or ""), dict):
                yield note, datetime.fromtimestamp(commit["timestamp"] / 1000, UTC)
