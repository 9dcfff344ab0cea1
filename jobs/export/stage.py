"""The export stage: copies the served tables to each target, with no JVM."""

import os
from collections.abc import Sequence
from typing import Any

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.export import ledger
from whyrec.jobs.export.sources import Source, served_tables
from whyrec.jobs.export.targets import Target, targets_of
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.warehouse import Warehouse


def export(
    settings: Settings, target: str | os.PathLike[str] | None = None, format: str | None = None
) -> list[dict[str, Any]]:
    """Replace the export at `target`, or else at each of `export.targets`.

    Returns the `target`, `table` and number of `rows` of each table that was written.
    """
    targets, warehouse = targets_of(settings, target, format), Warehouse.of(settings)
    written: list[dict[str, Any]] = []
    faults: list[Exception] = []
    # Held to the end, since `forget` and `tidy` take it too before they delete files.
    with lock(settings, "score"):
        sources = served_tables(warehouse)
        for each in targets:
            try:
                written += _export_to(each, sources, warehouse)
            except (WhyrecError, TemporaryError) as fault:  # the others still get their turn
                faults.append(fault)
    if faults:
        may_pass = any(isinstance(fault, TemporaryError) for fault in faults)
        raise (TemporaryError if may_pass else WhyrecError)("\n".join(map(str, faults)))
    return written


@full_disk_explained()
def _export_to(
    target: Target, sources: Sequence[Source], warehouse: Warehouse
) -> list[dict[str, Any]]:
    with target.replacing([source.table for source in sources]) as write:
        ledger.remember(warehouse, target.name)  # first, so that a crash hides no copy
        return [
            {"target": target.name, "table": source.table.name, "rows": write(source)}
            for source in sources
        ]
