"""What is exported: the served tables, at fixed versions, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import TABLES, Table, conformed

SERVED = ("items", "recommendations", "item_profiles", "similar_items", "item_changes")
INTERNAL_COLUMNS = ("vector", "terms", "term_evidence")


@dataclass(frozen=True)
class Source:
    warehouse: Warehouse
    table: Table
    """Without its internal columns."""
    version: int

    def batches(self) -> Iterator[pa.Table]:
        schema, stored = self.table.schema, self.warehouse.open(self.table, self.version)
        held = {each.name for each in stored.schema().fields}
        selected = ", ".join(f'"{name}"' for name in schema.names if name in held)
        query = f"SELECT {selected} FROM {self.table.name}"
        for batch in self.warehouse.stream(query, {self.table: self.version}):
            yield conformed(pa.table(batch), schema)


def served_tables(warehouse: Warehouse) -> list[Source]:
    """Hold the `score` lock, so that the versions are those of one moment."""
    declared = [TABLES[name] for name in SERVED if name in TABLES]
    if not (stored := list(filter(warehouse.exists, declared))):
        raise WhyrecError(
            f"There is nothing to export in {warehouse.root}. Run `whyrec run` first."
        )
    return [Source(warehouse, _public(table), warehouse.version(table)) for table in stored]


def _public(table: Table) -> Table:
    columns = tuple(each for each in table.columns if each.name not in INTERNAL_COLUMNS)
    return replace(table, columns=columns)
