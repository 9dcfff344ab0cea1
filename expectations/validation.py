"""Runs a table's suite on rows that are about to be written."""

from functools import cache
from typing import TYPE_CHECKING, Any

import great_expectations as gx
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import ProgressBarsConfig

from whyrec.errors import WhyrecError
from whyrec.expectations.suites import suite
from whyrec.tables import Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class SuiteFailedError(WhyrecError):
    """Rows broke their table's expectations, so they were not written."""


def validate(table: Table, rows: DataFrame | pa.Table) -> None:
    """Raise unless `rows` meet the table's suite."""
    if isinstance(rows, pa.Table):
        rows = _for_pandas(table, rows)
    batch = _definition(isinstance(rows, pd.DataFrame)).get_batch({"dataframe": rows})
    expectations = gx.ExpectationSuite(table.name, suite(table))
    # Fetching the offending values costs a Spark job an expectation, so ask only after a failure.
    if batch.validate(expectations, result_format="BOOLEAN_ONLY").success:
        return
    results = batch.validate(expectations, result_format="BASIC").results
    failures = "".join(f"\n  {_describe(result)}" for result in results if not result.success)
    raise SuiteFailedError(f"Nothing was written to {table.name}: its suite failed.{failures}")


def _for_pandas(table: Table, rows: pa.Table) -> pd.DataFrame:
    """Great Expectations hashes all that it is given, so a column whose values no expectation
    reads keeps only its nulls."""
    read = {*table.key, *(each.name for each in table.columns if each.values or each.between)}
    columns = {
        name: column if name in read else pc.if_else(column.is_valid(), True, None)
        for name, column in zip(rows.column_names, rows.columns, strict=True)
    }
    return pa.table(columns).to_pandas()


@cache
def _definition(in_memory: bool) -> BatchDefinition[Any]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    sources = context.data_sources
    source = sources.add_pandas("rows") if in_memory else sources.add_spark("rows", persist=False)
    return source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("rows")


def _describe(result: ExpectationValidationResult) -> str:
    config, found = result.expectation_config, result.result
    assert config is not None
    terms = (f"{key}={value}" for key, value in config.kwargs.items() if key != "batch_id")
    if "unexpected_count" in found:
        samples = found["partial_unexpected_list"][:5]
        outcome = f"{found['unexpected_count']} of {found['element_count']} rows, such as {samples}"
    else:
        outcome = f"found {found.get('observed_value', result.exception_info)}"
    return f"{config.description or config.type} ({', '.join(terms)}): {outcome}"
