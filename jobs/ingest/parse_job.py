"""Parses files in Spark's workers, once, and keeps the rows there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.ingest.parsing import inputs, rows
from whyrec.jobs.ingest.parsing.forgotten import Forgotten
from whyrec.jobs.ingest.parsing.pieces import Tasks
from whyrec.jobs.ingest.parsing.summary import Summary
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.settings import IngestSettings
from whyrec.tables import FORGOTTEN


@contextmanager
def parse(
    job: SparkJob, files: Sequence[inputs.Input], settings: IngestSettings, today: date
) -> Iterator[tuple[DataFrame, dict[str, Summary]]]:
    """Every row of the files, of any kind, and each file's summary."""
    spark = job.spark
    for s3 in {file.s3 for file in files if file.s3}:  # the warehouse may be elsewhere
        spark.sparkContext.environment.update(s3.credentials())
    tasks = inputs.plan(files, spark.sparkContext.defaultParallelism, settings.encoding)
    hashes = job.warehouse.read(FORGOTTEN, ["user_hash"])["user_hash"].to_pylist()
    numbers = spark.range(len(tasks), numPartitions=len(tasks))
    # Cached by column, as most of what follows reads only ids. Text does not repay a dictionary,
    # and in small batches it needs no buffer to grow.
    spark.conf.set("spark.sql.inMemoryColumnarStorage.compressed", False)
    spark.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", 1000)
    parsed = numbers.mapInArrow(
        Tasks(tasks, settings, today, Forgotten(frozenset(hashes))), from_arrow_schema(rows.SCHEMA)
    ).cache()
    try:
        summaries = {file.path: Summary() for file in files}
        found = parsed.where(F.col("kind") == "summary").select("position", "source_file", "record")
        for _, path, encoded in sorted(found.collect()):
            summaries[path].add(encoded)
        yield parsed, summaries
    finally:
        parsed.unpersist()
