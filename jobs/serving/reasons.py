"""Chooses, for each recommendation, which of its item's claims to state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from whyrec.jobs.serving.sentences import SentenceChecker
from whyrec.jobs.serving.wording import Claim, explain, occasion
from whyrec.models.base import Model, NamesFeatures, WritesSentences
from whyrec.models.data import Queries
from whyrec.tables import ITEM_PROFILES, RECOMMENDATIONS
from whyrec.warehouse import Warehouse

PRAISES = 3
REASON = pa.schema(map(RECOMMENDATIONS.schema.field, ["explanation", "evidence", "is_generated"]))


@dataclass(frozen=True)
class Profile:
    reviews: int
    mean_rating: float
    praise: list[Claim]
    drawback: list[Claim]
    """The most agreed fault, if there is one."""
    features: list[int]
    """The model's number for each praised feature."""
    steering: torch.Tensor


class Choice(NamedTuple):
    item: str
    praise: tuple[int, ...]
    """Places in the profile's praise."""
    sentence: str


class Reasons:
    def __init__(self, model: Model, warehouse: Warehouse, version: int) -> None:
        self.model, self.warehouse, self.version = model, warehouse, version
        self._profiles: dict[str, Profile] = {}
        self.checker = SentenceChecker(model.catalog.vocabulary)

    def give(self, items: Sequence[str], queries: Queries, context: Mapping[str, str]) -> pa.Table:
        """An explanation and its evidence for each query about the item beside it."""
        self._load(set(items) - self._profiles.keys())
        occasions = {
            feature: occasion(category, value)
            for category, value in context.items()
            for feature in self.model.catalog.distinctive.get(category, {}).get(value, ())
        }
        # Many users get the same reasons for an item, so each choice is worded once.
        distinct: dict[Choice, int] = {}
        outputs = zip(items, self._outputs(items, queries), strict=True)
        choices = (self._choose(item, *output, occasions) for item, output in outputs)
        rows = pa.array([distinct.setdefault(each, len(distinct)) for each in choices], pa.int64())
        worded = [self._word(choice, occasions) for choice in distinct]
        return pa.Table.from_pylist(worded, REASON).take(rows)

    def _choose(
        self, item: str, interest: np.ndarray, sentences: list[str], occasions: Mapping[str, str]
    ) -> Choice:
        """The first sentence that the evidence supports, if any, and the claims to state.

        Its own claims come first, then those that suit the request, then those that the model
        weighs most, then the most agreed.
        """
        profile = self._profiles[item]
        support = (
            (s, self.checker.support(s, profile.praise, profile.mean_rating)) for s in sentences
        )
        sentence, made = next((pair for pair in support if pair[1]), ("", []))
        weights = interest[profile.features].tolist()
        keys = [
            (place not in made, claim.feature not in occasions, -weights[place])
            for place, claim in enumerate(profile.praise)
        ]
        places = sorted(range(len(keys)), key=keys.__getitem__)
        return Choice(item, tuple(places[: max(PRAISES, len(made))]), sentence)

    def _word(self, choice: Choice, occasions: Mapping[str, str]) -> dict[str, Any]:
        profile = self._profiles[choice.item]
        claims = [*(profile.praise[place] for place in choice.praise), *profile.drawback]
        counts = explain(claims, occasions, profile.reviews, profile.mean_rating)
        return {
            "explanation": f"{choice.sentence} {counts}".lstrip(),
            "evidence": [quote for claim in claims for quote in claim.evidence],
            "is_generated": bool(choice.sentence),
        }

    @torch.inference_mode()
    def _outputs(
        self, items: Sequence[str], queries: Queries
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Each query's weights of features and candidate sentences, where the model gives them."""
        model, profiles = self.model, map(self._profiles.__getitem__, items)
        for batch in model.batches(queries):
            weights = torch.zeros(1).expand(len(batch), len(model.catalog.features))
            sentences: list[list[str]] = [[]] * len(batch)
            if isinstance(model, NamesFeatures):
                weights = model.weigh_features(batch).cpu()
            if isinstance(model, WritesSentences):
                steering = [profile.steering for profile in islice(profiles, len(batch))]
                sentences = model.sentences(batch, torch.stack(steering))
                self.checker.read(chain.from_iterable(sentences))
            yield from zip(weights.numpy(), sentences, strict=True)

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
            steering = self.checker.steering(praise)
            self._profiles[row["item_id"]] = Profile(
                row["reviews"], row["mean_rating"], praise, faults[:1], features.tolist(), steering
            )
