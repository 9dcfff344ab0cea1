"""What any file of the warehouse, live or not, holds of one user."""

import re
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.jobs.ingest.parsing.forgotten import Forgotten, user_hash
from whyrec.jobs.text.sentences import sentences
from whyrec.jobs.upkeep.files import TableFiles
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import TABLES

_TELLING = ("user_id", "review_id", "source_file", "title", "text", "record")


@dataclass
class Trace:
    user: str
    is_found: bool = False
    reviews: set[str] = field(default_factory=set)
    dumps: set[str] = field(default_factory=set)
    sentences: set[str] = field(default_factory=set)
    """As `letters` spells them."""

    @classmethod
    def of(cls, warehouse: Warehouse, user: str) -> Self:
        trace = cls(user)
        for table in TABLES.values():
            if "user_id" in table.schema.names and warehouse.exists(table):
                columns = [name for name in _TELLING if name in table.schema.names]
                for rows in TableFiles(warehouse, table).every_row(columns):
                    trace._add(rows.filter(trace.wrote(rows)))
        return trace

    def wrote(self, rows: pa.Table) -> pa.ChunkedArray:
        if "record" not in rows.column_names:
            return pc.equal(rows["user_id"], self.user).fill_null(False)
        return Forgotten(frozenset([user_hash(self.user)])).wrote(rows["user_id"], rows["record"])

    def _add(self, rows: pa.Table) -> None:
        def values(*names: str) -> set[str]:
            held = set(names) & set(rows.column_names)
            return {value for name in held for value in rows[name].to_pylist() if value}

        self.is_found |= len(rows) > 0
        self.reviews |= values("review_id")
        self.dumps |= values("source_file")
        written = (each for text in values("title", "text") for each in sentences(text))
        self.sentences |= set(map(letters, written)) - {""}


def letters(sentence: str) -> str:
    """The same for a sentence as written, as tokens and in quotation marks."""
    return re.sub(r"[\W_]", "", sentence.lower())
