"""A registered version as MLflow loads and serves it. Stored versions name this module."""

import json
from collections.abc import Iterable, Iterator, Mapping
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
from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.serving.questions import Questions
from whyrec.jobs.serving.recommender import Recommender
from whyrec.jobs.serving.requests import OPINED, VISITOR, checked_k, is_personal, resolve_context
from whyrec.models.base import Model
from whyrec.models.data.dataset import UNKNOWN, Ids
from whyrec.settings import Filters, Rules
from whyrec.storage import serialise
from whyrec.tables import PROFILE, SNAPSHOT_PROFILES, conformed

PROFILES, REVIEWS, RULES = "profiles.parquet", "reviews.parquet", "rules.json"
EXCLUDED = "excluded.json"
"""In place of the rules, in a version from before 0.4.0."""
TRIAL = "trial"
TEXT, TEXTS, NUMBER = DataType.string, Array(DataType.string), DataType.double
ASKED = dict.fromkeys(["user_id", "item_id", "similar_to", "search", "story_of"], TEXT) | {
    "liked": AnyType()  # an array may have no gap
}
ANSWERED = {
    "request": DataType.long,
    "user_id": TEXT,
    "rank": NUMBER,
    "item_id": TEXT,
    "item_name": TEXT,
    "score": NUMBER,
    "predicted": NUMBER,
    "explanation": TEXT,
    "features": TEXTS,
    "linked_item_id": TEXT,
}
Request = Mapping[str, Any]


def signature(model: Model, profiles: pa.Table) -> ModelSignature:
    def schema(columns: Mapping[str, Any]) -> Schema:
        return Schema([ColSpec(kind, name, required=False) for name, kind in columns.items()])

    contexts = dict.fromkeys(Recommender(model, Catalogue(profiles.select, Rules())).contexts, TEXT)
    k = ParamSchema([ParamSpec("k", DataType.long, 10)])
    asked = contexts | ASKED | {"filters": AnyType()}
    return ModelSignature(schema(asked), schema(ANSWERED), k)


class Answerer:
    """A request with an `item_id` gets one row, and any other a ranked list."""

    def __init__(self, folder: Path) -> None:
        schema = pa.schema(SNAPSHOT_PROFILES.schema.field(column.name) for column in PROFILE)
        profiles = conformed(pq.read_table(folder / PROFILES), schema)
        self.questions = Questions(Catalogue(profiles.select, _rules(folder)))
        self.recommender = Recommender(serialise.load(folder), self.questions.catalogue)
        self.reviews = conformed(pq.read_table(folder / REVIEWS), OPINED)
        runs = pc.run_end_encode(self.reviews["user_id"].combine_chunks())
        self.users, self.ends = Ids(runs.values.to_pylist()), [0, *runs.run_ends.to_pylist()]

    def predict(self, model_input: pd.DataFrame, params: Request | None = None) -> pd.DataFrame:
        try:
            k = checked_k((params or {}).get("k", 10))
            answers = [
                row
                for _, alike in groupby(enumerate(_requests(model_input)), _kind)
                for row in self._answer(dict(alike), k)
            ]
        except WhyrecError as error:  # so that a server answers 400
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame(answers, columns=list(ANSWERED))

    def _answer(self, requests: dict[int, Request], k: int) -> list[dict[str, Any]]:
        number, first = next(iter(requests.items()))
        if not first.get("item_id"):
            return [{**row, "request": number} for row in self._list(first, k)]
        users = [each.get("user_id") for each in requests.values()]
        items = [each["item_id"] for each in requests.values()]
        pairs = pa.table({"user_id": pa.array(users, pa.string()), "item_id": items})
        history = pa.concat_tables(self._history(user or VISITOR) for user in set(users))
        rows = self.recommender.explain(pairs, history, _context(first)).to_pylist()
        return [{**row, "request": number} for number, row in zip(requests, rows, strict=True)]

    def _list(self, request: Request, k: int) -> Iterable[Request]:
        if item := request.get("story_of"):
            return _lines(self.questions.item(item))
        user, filters = (
            request.get("user_id") or VISITOR,
            Filters.parse(request.get("filters") or {}),
        )
        context = resolve_context(_context(request), self.recommender.contexts)
        if item := request.get("similar_to"):
            found = self.questions.similar(item, k, context, filters)
        elif query := request.get("search"):
            tastes = None
            if is_personal(user, context):
                tastes = self.recommender.affinities(user, self._history(user), context)
            found = self.questions.search(query, k, context, filters, tastes)
        else:
            history, liked = self._history(user), request.get("liked") or ()
            found = self.recommender.recommend([user], history, k, context, liked, filters)
        rows: list[Request] = found.to_pylist()
        return rows

    def _history(self, user: str) -> pa.Table:
        number = int(self.users.encode([user]))
        start, end = (0, 0) if number == UNKNOWN else self.ends[number - 1 : number + 1]
        return self.reviews[start:end]


def _rules(folder: Path) -> Rules:
    if (folder / RULES).exists():
        return Rules.model_validate_json((folder / RULES).read_bytes())
    return Rules(exclude=json.loads((folder / EXCLUDED).read_text()))


def _lines(story: Request) -> Iterator[Request]:
    """An item's story as rows: its pros, its cons, who it suits, and what has changed."""
    named = {name: story[name] for name in ("item_id", "item_name")}
    points = (each for part in ("pros", "cons", "suits", "changes") for each in story[part])
    for rank, point in enumerate(points, 1):
        features = [point["feature"]] if "feature" in point else []
        yield named | {"rank": rank, "explanation": point["explanation"], "features": features}


def _kind(numbered: tuple[int, Request]) -> object:
    """Neighbouring questions about items in one context are answered together."""
    number, request = numbered
    return _context(request) if request.get("item_id") else number


def _context(request: Request) -> dict[str, str]:
    return {k: v for k, v in request.items() if k not in ASKED and k != "filters" and v}


def _requests(rows: pd.DataFrame) -> list[Request]:
    """Without their gaps. MLflow gives no row for a request that has no column."""
    records = [{}] if rows.columns.empty else rows.to_dict("records")
    return [{name: _checked(name, row[name]) for name in row} for row in records]


def _checked(name: str, value: Any) -> str | list[str] | Request | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if name == "filters":
        if not isinstance(value, Mapping):
            raise WhyrecError(
                f'Give filters as an object, such as {{"max_price": 2}}, not {value!r}.'
            )
        return value
    texts = list(value) if name == "liked" and pd.api.types.is_list_like(value) else [value]
    if not all(isinstance(each, str) for each in texts):
        raise WhyrecError(f"Give {name} as text, in quotation marks, not as {value!r}.")
    return texts if name == "liked" else str(value)


def _load_pyfunc(data_path: str) -> Answerer:
    """MLflow's entry point."""
    return Answerer(Path(data_path))
