"""Queries for the report, to which a table that does not exist is an empty one."""

from typing import Any

import pyarrow as pa

from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

Row = dict[str, Any]


def select(warehouse: Warehouse, table: Table, sql: str) -> list[Row]:
    if not warehouse.exists(table):
        return []
    batches = warehouse.stream(sql, {table: warehouse.version(table)})
    return list(pa.Table.from_batches(batches, batches.schema).to_pylist())
