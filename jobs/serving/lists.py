"""A version of a model beside the warehouse's profiles: lists as rows of `recommendations`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa

from whyrec.jobs.reviews import counted_at
from whyrec.jobs.serving.recommender import Recommender
from whyrec.jobs.serving.requests import HISTORY, OPINED
from whyrec.jobs.serving.served import Shelf
from whyrec.jobs.shared.quotes import look_up
from whyrec.models.base import Model
from whyrec.tables import MENTIONS, RECOMMENDATIONS, REVIEWS, conformed


@dataclass(frozen=True)
class Served:
    recommender: Recommender
    shelf: Shelf
    labels: Mapping[str, Any]

    @classmethod
    def of(cls, shelf: Shelf, model: Model, name: str, version: int) -> Self:
        recommender = Recommender(model, shelf.catalogue, partial(look_up, shelf.warehouse))
        labels = {"model": name, "model_version": version, "as_of": shelf.as_of}
        return cls(recommender, shelf, labels)

    def rows(self, lists: pa.Table) -> pa.Table:
        rows = self.shelf.quoted(lists)
        for name, value in self.labels.items():
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        return conformed(rows, RECOMMENDATIONS.schema)

    def history(self, user: str) -> pa.Table:
        """One user's reviews that count at the served cutoff, with their opinions."""
        read, users = self.shelf.warehouse.read, [user] if user else []
        columns, view = ["review_id", *HISTORY.names], counted_at(self.shelf.as_of)
        rows = read(REVIEWS, columns, view=view, user_id=users).to_pylist()
        reviews = {row["review_id"]: row | {"praised": [], "faulted": []} for row in rows}
        said = read(MENTIONS, ["review_id", "feature", "polarity"], review_id=list(reviews))
        for each in said.to_pylist():
            if side := {1: "praised", -1: "faulted"}.get(each["polarity"]):
                reviews[each["review_id"]][side].append(each["feature"])
        return pa.Table.from_pylist(list(reviews.values()), OPINED)
