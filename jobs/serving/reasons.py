"""Chooses, for each recommendation, which of its item's claims to state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from whyrec.jobs.serving.wording import Claim, explain, occasion
from whyrec.models.base import Model, NamesFeatures
from whyrec.models.data import Queries
from whyrec.tables import ITEM_PROFILES, RECOMMENDATIONS
from whyrec.warehouse import Warehouse

PRAISES = 3
REASON = pa.schema(map(RECOMMENDATIONS.schema.field, ["explanation", "evidence"]))


@dataclass(frozen=True)
class Profile:
    reviews: int
    mean_rating: float
    praise: list[Claim]
    drawback: list[Claim]
    """The most agreed fault, if there is one."""
    features: list[int]
    """The model's number for each praised feature."""


class Reasons:
    def __init__(self, model: Model, warehouse: Warehouse, version: int) -> None:
        self.model, self.warehouse, self.version = model, warehouse, version
        self._profiles: dict[str, Profile] = {}

    def give(self, items: Sequence[str], queries: Queries, context: Mapping[str, str]) -> pa.Table:
        """An explanation and its evidence for each query about the item beside it."""
        self._load(set(items) - self._profiles.keys())
        occasions = {
            feature: occasion(category, value)
            for category, value in context.items()
            for feature in self.model.catalog.distinctive.get(category, {}).get(value, ())
        }
        # Many users get the same reasons for an item, so each choice is worded once.
        choices: dict[tuple[str, tuple[int, ...]], int] = {}
        rows = [
            choices.setdefault((item, self._choose(item, interest, occasions)), len(choices))
            for item, interest in zip(items, self._interests(queries), strict=True)
        ]
        worded = [self._word(item, chosen, occasions) for item, chosen in choices]
        return pa.Table.from_pylist(worded, REASON).take(pa.array(rows, pa.int64()))

    def _choose(
        self, item: str, interest: np.ndarray, occasions: Mapping[str, str]
    ) -> tuple[int, ...]:
        """What suits the request comes first, then what the model weighs most, then agreement."""
        profile = self._profiles[item]
        weights = interest[profile.features].tolist()
        keys = [
            (claim.feature not in occasions, -weight)
            for claim, weight in zip(profile.praise, weights, strict=True)
        ]
        return tuple(sorted(range(len(keys)), key=keys.__getitem__)[:PRAISES])

    def _word(
        self, item: str, chosen: Sequence[int], occasions: Mapping[str, str]
    ) -> dict[str, Any]:
        profile = self._profiles[item]
        claims = [*(profile.praise[place] for place in chosen), *profile.drawback]
        return {
            "explanation": explain(claims, occasions, profile.reviews, profile.mean_rating),
            "evidence": [quote for claim in claims for quote in claim.evidence],
        }

    def _interests(self, queries: Queries) -> Iterator[np.ndarray]:
        for batch in self.model.batches(queries):
            yield from self._weigh(batch).numpy()

    @torch.inference_mode()
    def _weigh(self, batch: Queries) -> Tensor:
        if isinstance(self.model, NamesFeatures):
            return self.model.weigh_features(batch).cpu()
        return torch.zeros(1).expand(len(batch), len(self.model.catalog.features))

    def _load(self, items: set[str]) -> None:
        """Claims carry sentences, so they are read only for items that get recommended."""
        columns = ["item_id", "reviews", "mean_rating", "claims"]
        rows = self.warehouse.read(
            ITEM_PROFILES, columns, version=self.version, item_id=list(items)
        )
        for row in rows.to_pylist():
            claims = [Claim(**claim) for claim in row["claims"]]
            praise = [claim for claim in claims if claim.polarity > 0]
            faults = [claim for claim in claims if claim.polarity < 0]
            features = self.model.catalog.features.encode([claim.feature for claim in praise])
            self._profiles[row["item_id"]] = Profile(
                row["reviews"], row["mean_rating"], praise, faults[:1], features.tolist()
            )
