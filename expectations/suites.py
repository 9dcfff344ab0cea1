"""Each table's suite, derived from its declaration."""

from collections.abc import Iterator

from great_expectations import expectations as gxe
from great_expectations.expectations.expectation import Expectation

from whyrec.tables import Column, Table


def suite(table: Table) -> list[Expectation]:
    return [*_key(table), *(each for column in table.columns for each in _column(column))]


def _key(table: Table) -> Iterator[Expectation]:
    if len(table.key) == 1:
        yield gxe.ExpectColumnValuesToBeUnique(column=table.key[0])
    elif table.key:
        yield gxe.ExpectCompoundColumnsToBeUnique(column_list=list(table.key))


def _column(column: Column) -> Iterator[Expectation]:
    if not column.nullable:
        yield gxe.ExpectColumnValuesToNotBeNull(column=column.name)
    if column.values:
        yield gxe.ExpectColumnValuesToBeInSet(column=column.name, value_set=list(column.values))
    if column.between:
        low, high = column.between
        yield gxe.ExpectColumnValuesToBeBetween(column=column.name, min_value=low, max_value=high)
