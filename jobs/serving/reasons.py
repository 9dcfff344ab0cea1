"""Chooses, for each recommendation, which of its item's claims to state."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from whyrec.jobs.serving.wording import Claim, explain, occasion
from whyrec.models.base import Model, NamesFeatures, PicksSentences, WritesSentences
from whyrec.models.data.dataset import Ids, Queries

if TYPE_CHECKING:
    from whyrec.jobs.serving.sentences import SentenceChecker

PRAISES = 3
REASON = pa.schema(
    {"explanation": pa.string(), "features": pa.list_(pa.string()), "is_generated": pa.bool_()}
)
LookUp = Callable[[Sequence[str]], Mapping[str, str]]
"""From the keys of picked sentences to their text."""


@dataclass(frozen=True)
class Profile:
    reviews: int
    mean_rating: float
    praise: list[Claim]
    faults: list[Claim]
    features: np.ndarray
    """The model's number for the feature of each praise, then of each fault."""


class Choice(NamedTuple):
    item: str
    claims: tuple[Claim, ...]
    sentence: str


class Reasons:
    def __init__(self, model: Model, profiles: pa.Table, look_up: LookUp | None) -> None:
        self.model, self.look_up = model, look_up
        self.items = Ids(profiles["item_id"].to_pylist())
        self.rows = profiles.select(["item_id", "reviews", "mean_rating", "claims"])
        self._profiles: dict[str, Profile] = {}
        self._steering: dict[str, torch.Tensor] = {}

    @cached_property
    def checker(self) -> SentenceChecker:
        """Made only for a model with sentences, since it brings the tagger."""
        from whyrec.jobs.serving.sentences import SentenceChecker

        return SentenceChecker(self.model.catalog.vocabulary)

    def give(self, items: Sequence[str], queries: Queries, context: Mapping[str, str]) -> pa.Table:
        """An explanation, and the features that it claims, for each query of the item beside it."""
        self._load(list(set(items) - self._profiles.keys()))
        occasions = {
            feature: occasion(category, value)
            for category, value in context.items()
            for feature in self.model.catalog.distinctive.get(category, {}).get(value, ())
        }
        # Many users get the same reasons for an item, so each choice is worded once.
        distinct: dict[Choice, int] = {}
        outputs = zip(items, self._outputs(items, queries), strict=True)
        choices = (self._choose(item, *output, occasions) for item, output in outputs)
        rows = [each and distinct.setdefault(each, len(distinct)) for each in choices]
        worded = [self._word(choice, occasions) for choice in distinct]
        return pa.Table.from_pylist(worded, REASON).take(pa.array(rows, pa.int64()))

    def _choose(
        self, item: str, interest: np.ndarray, sentences: list[str], occasions: Mapping[str, str]
    ) -> Choice | None:
        """The first sentence that the evidence supports, if any, and the claims to state.

        Its own claims come first, then those that suit the request, then those that the model
        weighs most, then the most agreed.
        """
        if not (profile := self._profiles.get(item)):
            return None
        support = (
            (s, self.checker.support(s, profile.praise, profile.mean_rating)) for s in sentences
        )
        sentence, made = next((pair for pair in support if pair[1]), ("", []))
        weights, praises = interest[profile.features], len(profile.praise)
        places = np.argsort(-weights[:praises], kind="stable").tolist()
        if made or occasions:
            places.sort(
                key=lambda at: (at not in made, profile.praise[at].feature not in occasions)
            )
        claims = [profile.praise[place] for place in places[: max(PRAISES, len(made))]]
        if profile.faults:
            claims.append(profile.faults[weights[praises:].argmax()])
        return Choice(item, tuple(claims), sentence)

    def _word(self, choice: Choice, occasions: Mapping[str, str]) -> dict[str, Any]:
        profile, sentence = self._profiles[choice.item], choice.sentence
        is_generated = bool(sentence) and isinstance(self.model, WritesSentences)
        opening = sentence if is_generated or not sentence else f"“{sentence.strip()}”"
        counts = explain(choice.claims, occasions, profile.reviews, profile.mean_rating)
        return {
            "explanation": f"{opening} {counts}".lstrip(),
            "features": [claim.feature for claim in choice.claims],
            "is_generated": is_generated,
        }

    @torch.inference_mode()
    def _outputs(
        self, items: Sequence[str], queries: Queries
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Each query's weights of features and candidate sentences, where the model gives them."""
        model, remaining, picked = self.model, iter(items), iter(self._picked(queries))
        for batch in model.batches(queries):
            weights = torch.zeros(1).expand(len(batch), len(model.catalog.features))
            sentences = list(islice(picked, len(batch)))
            if isinstance(model, NamesFeatures):
                weights = model.weigh_features(batch).cpu()
            if isinstance(model, WritesSentences):
                steering = list(map(self._steer, islice(remaining, len(batch))))
                sentences = model.sentences(batch, torch.stack(steering))
            if any(sentences):
                self.checker.read(chain.from_iterable(sentences))
            yield from zip(weights.numpy(), sentences, strict=True)

    def _picked(self, queries: Queries) -> list[list[str]]:
        if not (self.look_up and isinstance(self.model, PicksSentences)):
            return [[]] * len(queries)
        picks = self.model.picks(queries)
        texts = self.look_up(list(set(chain.from_iterable(picks))))
        return [[texts[key] for key in keys if key in texts] for keys in picks]

    def _steer(self, item: str) -> torch.Tensor:
        if item not in self._steering:
            profile = self._profiles.get(item)
            self._steering[item] = self.checker.steering(profile.praise if profile else [])
        return self._steering[item]

    def _load(self, items: list[str]) -> None:
        """Claims become objects only for items that get recommended."""
        numbers = self.items.encode(items)
        for row in self.rows.take((numbers[numbers > 0] - 1).numpy()).to_pylist() if items else ():
            claims = [Claim(**claim) for claim in row["claims"]]
            praise, faults = ([c for c in claims if c.polarity == side] for side in (1, -1))
            features = self.model.catalog.features.encode([c.feature for c in praise + faults])
            self._profiles[row["item_id"]] = Profile(
                row["reviews"], row["mean_rating"] or 0.0, praise, faults, features.numpy()
            )
