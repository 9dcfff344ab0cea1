"""Chooses, for each recommendation, which of its item's claims to state."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import torch

from whyrec.jobs.serving.catalogue import Profile
from whyrec.jobs.serving.links import Link
from whyrec.jobs.serving.overlap import distinct
from whyrec.jobs.serving.wording import explain, occasion
from whyrec.jobs.shared.claim import Claim
from whyrec.models.base import Model, NamesFeatures, PicksSentences, Steering, WritesSentences
from whyrec.models.data.dataset import Queries
from whyrec.tables import BOOL, TEXT, TEXTS

if TYPE_CHECKING:
    from whyrec.jobs.serving.sentences import SentenceChecker

PRAISES = 3
REMEMBERED = 200_000
STRONG = 10
"""Reviews."""
REASON = pa.schema(
    {"explanation": TEXT, "features": TEXTS, "is_generated": BOOL, "linked_item_id": TEXT}
)
LookUp = Callable[[Sequence[str]], Mapping[str, str]]
"""From the keys of picked sentences to their text."""


class Reasons:
    def __init__(self, model: Model, look_up: LookUp | None) -> None:
        self.model, self.look_up = model, look_up
        self._features: dict[str, np.ndarray] = {}
        self._words: dict[object, str] = {}
        self._steering: dict[str, Steering] = {}

    @cached_property
    def checker(self) -> SentenceChecker:
        """Made only for a model with sentences, since it brings the tagger."""
        from whyrec.jobs.serving.sentences import SentenceChecker

        return SentenceChecker(self.model.catalog.vocabulary)

    def give(
        self,
        items: Sequence[Profile],
        links: Sequence[Link | None],
        queries: Queries,
        context: Mapping[str, str],
    ) -> pa.Table:
        """An explanation, and the features that it claims, for each query of the item beside it."""
        occasions = {
            feature: occasion(category, value)
            for category, value in context.items()
            for feature in self.model.catalog.distinctive.get(category, {}).get(value, ())
        }
        outputs = zip(items, links, self._outputs(items, queries), strict=True)
        rows = [self._reason(item, link, *output, occasions) for item, link, output in outputs]
        return pa.Table.from_pylist(rows, REASON)

    def _reason(
        self,
        item: Profile,
        link: Link | None,
        interest: np.ndarray,
        sentences: list[str],
        occasions: Mapping[str, str],
    ) -> dict[str, Any]:
        sentence, made = self._supported(sentences, item)
        ranked = self._ranked(item, interest)
        due = [*made, *(c for c in ranked if c.polarity > 0 and c.feature in occasions)]
        if link and link.claim:
            due.insert(len(made), link.claim)
        claims = _choose(item, due, ranked, max(PRAISES, len(made)))
        is_generated = bool(sentence) and isinstance(self.model, WritesSentences)
        opening = sentence if is_generated or not sentence else f"“{sentence.strip()}”"
        if link and link.claim and link.claim not in claims:
            link = None
        parts = opening, link and link.sentence, self._explained(claims, occasions, item)
        return {
            "explanation": " ".join(filter(None, parts)),
            "features": [claim.feature for claim in claims],
            "is_generated": is_generated,
            "linked_item_id": link and link.item_id,
        }

    def _explained(self, claims: list[Claim], occasions: Mapping[str, str], item: Profile) -> str:
        """Many users are told the same of an item."""
        key = item.item_id, *[(claim.feature, occasions.get(claim.feature)) for claim in claims]
        if not (words := self._words.get(key)):
            if len(self._words) >= REMEMBERED:
                self._words.clear()
            words = self._words[key] = explain(claims, occasions, item)
        return words

    def _supported(self, sentences: list[str], item: Profile) -> tuple[str, list[Claim]]:
        """The first sentence that the evidence supports, if any, and the claims that it makes."""
        for sentence in sentences:
            if made := self.checker.support(sentence, item.praise, item.mean_rating or 0.0):
                return sentence, [item.praise[place] for place in made]
        return "", []

    def _ranked(self, item: Profile, interest: np.ndarray) -> list[Claim]:
        """By salience, which counts double for the feature that the model weighs most."""
        if item.item_id not in self._features:
            features = self.model.catalog.features.encode([c.feature for c in item.claims])
            self._features[item.item_id] = features.numpy()
        weights = interest[self._features[item.item_id]].tolist()
        most = max(weights, default=0) or 1
        merits = [
            (c.salience or 1) * (1 + w / most) for c, w in zip(item.claims, weights, strict=True)
        ]
        return [
            item.claims[at]
            for at in sorted(range(len(merits)), key=merits.__getitem__, reverse=True)
        ]

    @torch.inference_mode()
    def _outputs(
        self, items: Sequence[Profile], queries: Queries
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Each query's weights of features and candidate sentences, where the model gives them."""
        model, remaining, picked = self.model, iter(items), iter(self._picked(queries))
        for batch in model.batches(queries):
            weights = torch.zeros(1).expand(len(batch), len(model.catalog.features))
            sentences = list(islice(picked, len(batch)))
            if isinstance(model, NamesFeatures):
                weights = model.weigh_features(batch).cpu()
            if isinstance(model, WritesSentences):
                parts = zip(*map(self._steer, islice(remaining, len(batch))), strict=True)
                sentences = model.sentences(batch, Steering(*map(torch.cat, parts)))
            if any(sentences):
                self.checker.read(chain.from_iterable(sentences))
            yield from zip(weights.numpy(), sentences, strict=True)

    def _picked(self, queries: Queries) -> list[list[str]]:
        if not (self.look_up and isinstance(self.model, PicksSentences)):
            return [[]] * len(queries)
        picks = self.model.picks(queries)
        texts = self.look_up(list(set(chain.from_iterable(picks))))
        return [[texts[key] for key in keys if key in texts] for keys in picks]

    def _steer(self, item: Profile) -> Steering:
        if item.item_id not in self._steering:
            self._steering[item.item_id] = self.checker.steering(item.praise)
        return self._steering[item.item_id]


def _choose(item: Profile, due: list[Claim], ranked: list[Claim], praises: int) -> list[Claim]:
    """What is `due`, then what sets the item apart, and one drawback that none of it contradicts.

    Praise that other items get as well fills a free place only if many give it, or if there is no
    other.
    """
    faults = [claim for claim in ranked if claim.polarity < 0][:1]
    particular = (claim for claim in ranked if claim.feature in item.particular)
    strong = (claim for claim in item.praise if claim.agreeing >= STRONG)
    chosen = list(islice(distinct([*due, *particular, *strong], faults), praises))
    return (chosen or list(islice(distinct(item.praise, faults), 1))) + faults
