"""A registered version as MLflow loads and serves it. Stored versions name this module."""

import json
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, ParamSchema, ParamSpec, Schema

from whyrec.errors import WhyrecError
from whyrec.jobs.serving.recommender import VISITOR, Recommender
from whyrec.jobs.serving.requests import HISTORY, resolve_items
from whyrec.models.base import Model, Ranks
from whyrec.models.data.dataset import UNKNOWN, Ids
from whyrec.storage import serialise

PROFILES, REVIEWS, EXCLUDED = "profiles.parquet", "reviews.parquet", "excluded.json"
TRIAL = "trial"
MAX_K = 1000
TEXT, TEXTS = DataType.string, Array(DataType.string)
ASKED = {"user_id": TEXT, "item_id": TEXT, "liked": AnyType()}  # an array may have no gap
ANSWERED = {
    "request": DataType.long,
    "user_id": TEXT,
    "rank": DataType.double,
    "item_id": TEXT,
    "item_name": TEXT,
    "score": DataType.double,
    "predicted": DataType.double,
    "explanation": TEXT,
    "features": TEXTS,
}
Request = Mapping[str, Any]


def signature(model: Model, profiles: pa.Table) -> ModelSignature:
    def schema(columns: Mapping[str, Any]) -> Schema:
        return Schema([ColSpec(kind, name, required=False) for name, kind in columns.items()])

    contexts = dict.fromkeys(Recommender(model, profiles).contexts, TEXT)
    k = ParamSchema([ParamSpec("k", DataType.long, 10)])
    return ModelSignature(schema(ASKED | contexts), schema(ANSWERED), k)


class Answerer:
    """A request with an `item_id` gets one row, and any other a ranked list."""

    def __init__(self, folder: Path) -> None:
        excluded = json.loads((folder / EXCLUDED).read_text())
        profiles = pq.read_table(folder / PROFILES)
        self.recommender = Recommender(serialise.load(folder), profiles, excluded)
        self.reviews = pq.read_table(folder / REVIEWS, columns=HISTORY.names).cast(HISTORY)
        runs = pc.run_end_encode(self.reviews["user_id"].combine_chunks())
        self.users, self.ends = Ids(runs.values.to_pylist()), [0, *runs.run_ends.to_pylist()]

    def predict(self, model_input: pd.DataFrame, params: Request | None = None) -> pd.DataFrame:
        k = (params or {}).get("k", 10)
        try:
            if not 1 <= k <= MAX_K:
                raise WhyrecError(f"k must be from 1 to {MAX_K}.")
            answers = [
                row
                for _, alike in groupby(enumerate(_requests(model_input)), self._kind)
                for row in self._answer(dict(alike), k)
            ]
        except WhyrecError as error:  # so that a server answers 400
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame(answers, columns=list(ANSWERED))

    def _kind(self, numbered: tuple[int, Request]) -> object:
        """Neighbouring questions about items in one context are answered together."""
        number, request = numbered
        return self._context(request) if request.get("item_id") else number

    def _context(self, request: Request) -> dict[str, str]:
        return {name: value for name, value in request.items() if name not in ASKED and value}

    def _answer(self, requests: dict[int, Request], k: int) -> list[dict[str, Any]]:
        number, first = next(iter(requests.items()))
        if not first.get("item_id"):
            return [{**row, "request": number} for row in self._list(first, k).to_pylist()]
        items = resolve_items([r["item_id"] for r in requests.values()], self.recommender.items)
        users = pa.array([each.get("user_id") for each in requests.values()], pa.string())
        pairs = pa.table({"user_id": users, "item_id": items})
        rows = self.recommender.explain(pairs, self._context(first)).to_pylist()
        return [{**row, "request": number} for number, row in zip(requests, rows, strict=True)]

    def _list(self, request: Request, k: int) -> pa.Table:
        user = request.get("user_id") or VISITOR
        liked = resolve_items(request.get("liked") or (), self.recommender.items)
        if liked and not isinstance(self.recommender.model, Ranks):
            raise WhyrecError("This model cannot rank from liked items.")
        number = int(self.users.encode([user]))
        start, end = (0, 0) if number == UNKNOWN else self.ends[number - 1 : number + 1]
        history = self.reviews[start:end]
        return self.recommender.recommend([user], history, k, self._context(request), liked)


def _requests(rows: pd.DataFrame) -> list[Request]:
    """Without their gaps. MLflow gives no row for a request that has no column."""
    records = [{}] if rows.columns.empty else rows.to_dict("records")
    return [{name: _checked(name, row[name]) for name in row} for row in records]


def _checked(name: str, value: Any) -> str | list[str] | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    texts = list(value) if name == "liked" and pd.api.types.is_list_like(value) else [value]
    if not all(isinstance(each, str) for each in texts):
        raise WhyrecError(f"Give {name} as text, in quotation marks, not as {value!r}.")
    return texts if name == "liked" else str(value)


def _load_pyfunc(data_path: str) -> Answerer:
    """MLflow's entry point."""
    return Answerer(Path(data_path))
