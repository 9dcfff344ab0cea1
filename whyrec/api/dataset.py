"""One dataset of a workspace, from Python."""

import os
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, TypedDict, Unpack

import pandas as pd
import pyarrow as pa

from whyrec.api.run import Run
from whyrec.api.stages import Call
from whyrec.dates import today
from whyrec.jobs.export.stage import export
from whyrec.jobs.serving.asker import Asker, Context
from whyrec.jobs.serving.requests import VISITOR
from whyrec.settings import ExportFormat, Filters, Settings

Id = str | int


class Where(TypedDict, total=False):
    """The filters, which apply before a list is cut to `k`."""

    category: str | Sequence[str]
    min_rating: float
    max_price: float
    has: str | Sequence[str]
    near: tuple[float, float]
    within: float


class Dataset:
    """Each list is a data frame, with the rows that the command of that name prints as JSON."""

    def __init__(self, settings: Settings, model: str | None = None) -> None:
        self.settings = settings
        self._models = [model] if model else list(dict.fromkeys(settings.models))
        self._asker = Asker(settings, self._models[0])

    def run(self, *paths: str | os.PathLike[str], as_of: date | None = None) -> dict[str, Any]:
        """Run every stage, on these dumps or on the dataset's `inputs`. Returns their results."""
        call = Call(self.settings, self._models[0], as_of or today(), bool(as_of), as_json=True)
        return Run(call).all(self._models, [os.fspath(path) for path in paths])

    def recommend(
        self,
        user: Id | None = None,
        *,
        liked: Id | Iterable[Id] = (),
        k: int = 10,
        context: Context = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """What a user, or a visitor who likes some items, should try next, and why."""
        items = list(map(str, [liked] if isinstance(liked, str | int) else liked))
        return _frame(self._asker.recommend(_user(user), k, context, Filters.parse(where), items))

    def similar(
        self, item: Id, *, k: int = 10, context: Context = None, **where: Unpack[Where]
    ) -> pd.DataFrame:
        """What is like an item, given by id or by name, and in what way."""
        return _frame(self._asker.similar(str(item), k, context, Filters.parse(where)))

    def search(
        self,
        query: str,
        *,
        user: Id | None = None,
        k: int = 10,
        context: Context = None,
        **where: Unpack[Where],
    ) -> pd.DataFrame:
        """What meets a need, with the reviews that say so."""
        return _frame(self._asker.search(query, k, context, Filters.parse(where), _user(user)))

    def item(self, item: Id) -> dict[str, Any]:
        """An item's pros and cons beside its rivals', who it suits, and what has changed."""
        return self._asker.item(str(item))

    def sql(self, query: str) -> pd.DataFrame:
        """Query the dataset's tables, by name."""
        return _frame(self._asker.warehouse.query(query))

    def export(
        self, target: str | os.PathLike[str] | None = None, format: ExportFormat | None = None
    ) -> pd.DataFrame:
        """Copy the served tables to a folder or a database. Returns each table's rows."""
        return pd.DataFrame(export(self.settings, os.fspath(target) if target else None, format))


def _user(user: Id | None) -> str:
    return VISITOR if user is None else str(user)


def _frame(rows: pa.Table) -> pd.DataFrame:
    """With lists and maps as Python's own, where pandas would have arrays and pairs."""
    columns = [
        pd.Series(each.to_pylist(maps_as_pydicts="lossy"), dtype=object)
        if pa.types.is_nested(each.type)
        else each.to_pandas()
        for each in rows.columns
    ]
    return pd.concat(columns, axis=1).set_axis(rows.column_names, axis=1)
