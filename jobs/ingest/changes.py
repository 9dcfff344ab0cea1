"""The checked writes that a run leads to. One that would change nothing is left out."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa
from delta.tables import DeltaMergeBuilder
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.tables import TEXT, TIME, Table

Write = Callable[[], object]


@dataclass
class Changes:
    """Collects a run's writes, so that every suite has passed before the first of them."""

    job: SparkJob
    dropped: Collection[str]  # files whose earlier rows no longer count
    modified_at: Mapping[str, datetime]
    writes: list[Write] = field(default_factory=list)
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by file and outcome

    def has_rows(self, table: Table) -> bool:
        return self.job.warehouse.version(table) > 0

    def held(self, table: Table) -> DataFrame:
        """A table as it is now, which need not exist."""
        return self.job.read(table) if self.has_rows(table) else self.job.empty(table)

    def is_dropped(self) -> Column:
        return from_files(self.dropped)

    def with_age(self, rows: DataFrame) -> DataFrame:
        """Add when each row's file was modified."""
        ages = {"source_file": pa.array(self.modified_at, TEXT)}
        ages["modified_at"] = pa.array(self.modified_at.values(), TIME)
        known = self.job.spark.createDataFrame(pa.table(ages))
        return rows.join(F.broadcast(known), "source_file", "left")

    def count(self, outcomes: DataFrame) -> None:
        """Tally rows of a file and an outcome."""
        for path, outcome, count in outcomes.groupBy(*outcomes.columns).count().collect():
            self.outcomes[path, outcome] += count

    def append(self, table: Table, rows: DataFrame) -> None:
        """It makes no copy of `rows`: they are cached, and may be many."""
        self.writes.append(self.job.check(table, rows, held=True).append)

    def merge(self, table: Table, rows: DataFrame, gone: DataFrame | None = None) -> None:
        """Insert or update `rows` and delete the keys of `gone`, in one commit."""
        source = self.job.check(table, rows).rows.withColumn("is_gone", F.lit(False))
        if gone is not None:
            keys = gone.select(*table.key, F.lit(True).alias("is_gone"))
            source = source.unionByName(keys, allowMissingColumns=True)
        columns: dict[str, str | Column] = {name: f"new.{name}" for name in table.schema.names}
        merge = self._match(table, source).whenMatchedDelete("new.is_gone")
        merge = merge.whenMatchedUpdate(set=columns).whenNotMatchedInsert(
            "NOT new.is_gone", columns
        )
        self.writes.append(merge.execute)

    def delete(self, table: Table, gone: DataFrame) -> None:
        self.writes.append(self._match(table, gone.select(*table.key)).whenMatchedDelete().execute)

    def _match(self, table: Table, source: DataFrame) -> DeltaMergeBuilder:
        same_key = " AND ".join(f"old.{name} = new.{name}" for name in table.key)
        return self.job.delta(table).alias("old").merge(source.alias("new"), same_key)

    def replace(self, table: Table, rows: DataFrame) -> None:
        checked = self.job.check(table, rows)
        if not self.has_rows(table) or _differ(table, checked.rows, self.held(table)):
            self.writes.append(checked.replace)

    def commit(self) -> None:
        for write in self.writes:
            write()


def from_files(paths: Collection[str]) -> Column:
    return F.col("source_file").isin(list(paths)) if paths else F.lit(False)


def content_hash(table: Table, names: Sequence[str]) -> Column:
    """xxhash64 refuses maps, and passes over nulls: a title alone would equal that text alone."""
    maps = {each.name for each in table.columns if pa.types.is_map(each.type)}
    columns = [F.map_entries(name) if name in maps else F.col(name) for name in names]
    return F.xxhash64(*(part for column in columns for part in (column, F.isnull(column))))


def _differ(table: Table, one: DataFrame, other: DataFrame) -> bool:
    row = content_hash(table, table.schema.names).alias("row")

    def signed(rows: DataFrame, sign: int) -> DataFrame:
        return rows.select(row, F.lit(sign).alias("sign"))

    balances = (
        signed(one, 1).union(signed(other, -1)).groupBy("row").agg(F.sum("sign").alias("sum"))
    )
    return not balances.where(F.col("sum") != 0).isEmpty()
