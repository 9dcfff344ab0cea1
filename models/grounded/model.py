"""Fits the blends on folds of the training reviews, and answers from the counts of them all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from whyrec.models.base import INFERENCE_BATCH, Config, NamesFeatures, Ranks, Rates, Training
from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog, Dataset, Queries
from whyrec.models.grounded.blends import Listwise, Ridge
from whyrec.models.grounded.interests import InterestSignals
from whyrec.models.grounded.ranking import LIKED, RankingSignals
from whyrec.models.grounded.rating import RatingSignals
from whyrec.models.grounded.reviews import ItemVectors, Reviews
from whyrec.models.ranker import BLOCK_CELLS

FOLDS = 10
ENOUGH_ROWS = 50_000
"""The blends have few weights, so a large corpus needs only some of its folds."""
ENOUGH_LISTS = 15_000
Lesson = tuple[Tensor, ...]


@dataclass(frozen=True)
class GroundedConfig(Config):
    dim: int = 64
    candidates: int = 150
    """How many items, the best by a quick score, the ranking network re-ranks."""
    hidden: int = 16
    steps: int = 300
    learning_rate: float = 0.02
    rarity: float = 0.2
    """How far features that few items have come before those that all have."""

    SPACE: ClassVar[dict[str, Any]] = {"dim": [32, 64, 128], "learning_rate": (5e-3, 5e-2)}


class Grounded(Ranks, Rates, NamesFeatures):
    config_type = GroundedConfig
    config: GroundedConfig
    goal = "ndcg"
    reads_text = True

    def __init__(self, config: GroundedConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.ranking, self.interests = RankingSignals(catalog), InterestSignals(catalog)
        self.ranking_blend = Listwise(RankingSignals.COUNT, config.hidden)
        self.interest_blend = Listwise(InterestSignals.COUNT, config.hidden)
        self.rating, self.rating_blend = RatingSignals(catalog), Ridge()

    def fit(self, data: Dataset, training: Training) -> None:
        """No blend learns from a row that its signals have counted, nor from validation rows."""
        reviews = Reviews.of(data)
        lessons = zip(*self._lessons(reviews, data, training), strict=True)
        ratings, rankings, interests = (
            [*map(torch.cat, zip(*each, strict=True))] for each in lessons
        )
        self.rating_blend.learn(*ratings)
        steps, rate = self.config.steps, self.config.learning_rate
        self.ranking_blend.learn(*rankings, steps=steps, rate=rate)
        self.interest_blend.learn(*interests, steps=steps, rate=rate)
        self._count(reviews, data)

    def _count(self, reviews: Reviews, data: Dataset) -> None:
        vectors = ItemVectors.of(reviews, data, self.config.dim)
        self.ranking.count(reviews, vectors, data.destinations)
        self.rating.count(reviews, vectors)
        self.interests.count(reviews, vectors, data.feature_vectors)

    def _lessons(
        self, reviews: Reviews, data: Dataset, training: Training
    ) -> Iterator[tuple[Lesson, Lesson, Lesson]]:
        fold = _folds(reviews)
        used = min(max(FOLDS * ENOUGH_ROWS // len(reviews), 1), FOLDS)
        for number in range(used):
            counted, held = reviews[fold != number], reviews[fold == number]
            held = held[torch.randperm(len(held))[:ENOUGH_ROWS]]
            self._count(counted, data)
            biases, signals = self.rating(held)
            lists = ENOUGH_LISTS // used
            yield (
                (signals, held.rating - biases),
                self._ranking_lesson(counted, held[held.rating >= LIKED][:lists]),
                self._interest_lesson(held[held.mentioned.lengths > 0][:lists]),
            )
            training.on_step(1, (number + 1) * len(reviews) // used, len(reviews))

    def _ranking_lesson(self, counted: Reviews, held: Reviews) -> Lesson:
        """Half of the lists are told their context, since stored lists have none."""
        held = replace(held, context=held.context * (torch.rand(len(held), 1) < 0.5))
        items, found = len(self.catalog.items), []
        for rows in torch.arange(len(held)).split(min(INFERENCE_BATCH, BLOCK_CELLS // items + 1)):
            audience = counted.audience(held[rows])
            allowed = self.ranking.is_counted.repeat(len(rows), 1)
            allowed[audience.row, audience.item] = False
            _, best, signals = self.ranking(audience, allowed, self.config.candidates)
            found.append((signals, best == held.item[rows, None], allowed.gather(1, best)))
        return tuple(map(torch.cat, zip(*found, strict=True)))

    def _interest_lesson(self, held: Reviews) -> Lesson:
        features, signals = self.interests(held)
        row, feature = held.mentioned.pairs()
        keys = torch.arange(len(held))[:, None] * len(self.catalog.features) + features
        return (
            signals,
            torch.isin(keys, row * len(self.catalog.features) + feature),
            features != UNKNOWN,
        )

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        allowed = allowed & self.ranking.is_counted
        quick, best, signals = self.ranking(audience, allowed, self.config.candidates)
        rest = quick.sub_(1000).clamp_(min=-2000)
        blended = self.ranking_blend(signals).where(allowed.gather(1, best), rest.gather(1, best))
        scores: Tensor = rest.scatter_(1, best, blended)
        return scores

    def rate(self, batch: Queries) -> Tensor:
        biases, signals = self.rating(batch)
        stars: Tensor = biases + self.rating_blend(signals)
        return stars

    def weigh_features(self, batch: Queries) -> Tensor:
        features, signals = self.interests(batch)
        commonness = self.interests.share[features].log()
        scores = self.interest_blend(signals) - self.config.rarity * commonness
        blank = torch.zeros(len(batch), len(self.catalog.features), device=self.device)
        return blank.scatter(1, features, scores.softmax(1) * (features != UNKNOWN))


def _folds(reviews: Reviews) -> Tensor:
    """A user's reviews of one item stay together. One pair is in no fold, and always counts."""
    is_signed = reviews.user != UNKNOWN
    keys = torch.where(
        is_signed, (reviews.user << 32) + reviews.item, -1 - torch.arange(len(reviews))
    )
    pairs, pair = keys.unique(return_inverse=True)
    order = torch.randperm(len(pairs))
    return (order % FOLDS).where(order > 0, FOLDS)[pair]
