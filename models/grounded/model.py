"""Fits the blends to foretell past periods, and answers from the counts of all the reviews."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from whyrec.models.base import (
    Config,
    Model,
    NamesFeatures,
    Rates,
    Retrieves,
    Training,
)
from whyrec.models.data.dataset import LIKED, UNKNOWN, Audience, Catalog, Dataset, Queries
from whyrec.models.devices import choose_device
from whyrec.models.grounded.blends import Listwise, Ridge
from whyrec.models.grounded.interests import InterestSignals
from whyrec.models.grounded.lessons import LESSONS, lessons
from whyrec.models.grounded.ranking import RankingSignals
from whyrec.models.grounded.rating import RatingSignals
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.tolls import tolls
from whyrec.models.grounded.vectors import ItemVectors
from whyrec.models.ranker import block_rows

ENOUGH_ROWS = 100_000
"""The blends have few weights, so a large corpus needs only its latest lessons."""
ROWS_A_LESSON, LISTS_A_LESSON = 50_000, 4000
TOLD = 0.2
"""The share of the lists to learn from that are told their context. Stored lists have none."""
Lesson = tuple[Tensor, ...]


class Taught(NamedTuple):
    """What one period teaches each blend."""

    ratings: Lesson
    ranking: Lesson
    interests: Lesson

    @property
    def shapes(self) -> list[torch.Size]:
        return [lesson[0].shape[1:] for lesson in self]


@dataclass(frozen=True)
class GroundedConfig(Config):
    dim: int = 64
    candidates: int = 200
    """How many items, the best by a quick score, the ranking network re-ranks."""
    hidden: int = 16
    steps: int = 400
    learning_rate: float = 0.01
    rarity: float = 0.2
    """How far features that few items have come before those that all have."""

    SPACE: ClassVar[dict[str, Any]] = {"dim": [32, 64, 128], "learning_rate": (2e-3, 3e-2)}


class Grounded(Retrieves, Rates, NamesFeatures):
    config_type = GroundedConfig
    config: GroundedConfig
    goal = "ndcg"
    reads_text = True
    tunes = False

    def __init__(self, config: GroundedConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.ranking, self.interests = RankingSignals(catalog), InterestSignals(catalog)
        self.ranking_blend = Listwise(RankingSignals.COUNT, config.hidden)
        self.interest_blend = Listwise(InterestSignals.COUNT, config.hidden)
        self.rating, self.rating_blend = RatingSignals(catalog), Ridge()
        self.toll = nn.Buffer(torch.zeros(len(catalog.items)))
        self.taught: list[Taught] = []
        """The latest first."""
        self.reviews = 0
        """How many the lessons were drawn from."""

    def follow(self, earlier: Model) -> None:
        """A lesson holds only signals, so it serves a fit on later reviews as well."""
        assert isinstance(earlier, Grounded)
        self.taught, earlier.taught, self.reviews = earlier.taught, [], earlier.reviews

    def fit(self, data: Dataset, training: Training) -> None:
        """Counting stays on the CPU. No blend learns from a row that its signals have counted."""
        reviews, device = Reviews.of(data), choose_device(training.device)
        earlier = self.taught if self.reviews < len(reviews) else []  # or one would count twice
        self.taught = _enough(self._lessons(reviews, data, training), earlier)
        self.reviews = len(reviews)
        found = zip(*self.taught, strict=True)
        ratings, *choices = ([*map(torch.cat, zip(*each, strict=True))] for each in found)
        sizes = torch.tensor([len(each.ratings[0]) for each in self.taught])
        self.rating_blend.learn(ratings[0], ratings[1], torch.repeat_interleave(sizes))
        for blend, lesson in zip((self.ranking_blend, self.interest_blend), choices, strict=True):
            there = (each.to(device) for each in lesson)
            blend.to(device).learn(*there, steps=self.config.steps, rate=self.config.learning_rate)
            blend.cpu()
        self._count(reviews, data)
        self._set_tolls(reviews, torch.tensor([False, *data.described["is_open"].to_pylist()]))

    def _count(self, reviews: Reviews, data: Dataset) -> None:
        vectors = ItemVectors.of(reviews, data, self.config.dim)
        self.ranking.count(reviews, vectors, data.destinations)
        self.rating.count(reviews, vectors)
        self.interests.count(reviews, vectors, data.feature_vectors)

    def _lessons(self, reviews: Reviews, data: Dataset, training: Training) -> Iterator[Taught]:
        has_new_items = len(reviews.item.unique()) < len(self.catalog.items.names)
        for number, (counted, held) in enumerate(lessons(reviews), 1):
            held = held[torch.randperm(len(held))[:ROWS_A_LESSON]]
            self._count(counted, data)
            training.on_step(1, number * len(reviews) // LESSONS, len(reviews))
            biases, signals = self.rating(held)
            yield Taught(
                (signals, held.rating - biases),
                self._ranking_lesson(counted, held[held.rating >= LIKED], has_new_items),
                self._interest_lesson(held[held.mentioned.lengths > 0][:LISTS_A_LESSON]),
            )

    def _ranking_lesson(self, counted: Reviews, liked: Reviews, has_new_items: bool) -> Lesson:
        """A list for each user and context. Those with no history share theirs."""
        user = liked.user * torch.isin(liked.user, counted.user)
        is_told = (torch.rand(len(liked), 1) < TOLD) & ~self.rating.contexts.is_destination
        keys, row = torch.column_stack([user, liked.context * is_told]).unique(
            dim=0, return_inverse=True
        )
        kept = torch.randperm(len(keys))[:LISTS_A_LESSON]
        asking = Queries(keys[kept, 0], keys[kept, 0], keys[kept, 1:])
        items = len(self.catalog.items)
        is_offered = ((self.ranking.reviews > 0) | has_new_items) & (torch.arange(items) != UNKNOWN)
        signals, best, is_real = self._candidates(counted, asking, is_offered)
        return signals, torch.isin(kept[:, None] * items + best, row * items + liked.item), is_real

    def _candidates(self, counted: Reviews, asking: Queries, is_offered: Tensor) -> Lesson:
        """Each query's candidates' signals, the candidates, and whether each is allowed."""
        items, found = len(self.catalog.items), []
        for rows in torch.arange(len(asking)).split(block_rows(items, self.device)):
            audience, allowed = counted.audience(asking[rows]), is_offered.repeat(len(rows), 1)
            allowed[audience.row, audience.item] = False
            _, best, signals = self.ranking(audience, allowed, self.config.candidates)
            found.append((signals.half(), best, allowed.gather(1, best)))
        return tuple(map(torch.cat, zip(*found, strict=True)))

    @torch.no_grad()
    def _set_tolls(self, reviews: Reviews, is_open: Tensor) -> None:
        users = 1 + torch.randperm(len(self.catalog.users.names))[:LISTS_A_LESSON]
        asking = Queries(
            users, users, reviews.context.new_zeros(len(users), len(self.catalog.contexts))
        )
        signals, best, is_real = self._candidates(reviews, asking, is_open)
        scores = self.ranking_blend(signals.float()).masked_fill(~is_real, -torch.inf)
        self.toll.copy_(tolls(scores, best, len(self.toll)))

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
        quick, best, blended = self._reranked(audience, allowed)
        rest = quick.sub_(1000).clamp_(min=-2000)
        return rest.scatter_(1, best, blended.where(blended > -torch.inf, -2000))

    def leading(self, audience: Audience, allowed: Tensor) -> tuple[Tensor, Tensor]:
        return self._reranked(audience, allowed)[1:]

    def _reranked(self, audience: Audience, allowed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The quick score of every item, each row's best by it, and their final scores."""
        allowed = allowed & self.is_known
        quick, best, signals = self.ranking(audience, allowed, self.config.candidates)
        has_history = audience.row.bincount(minlength=len(audience))[:, None] > 0
        toll = self.toll[best] * has_history  # visitors get the best
        blended = self.ranking_blend(signals) - toll
        return quick, best, blended.where(allowed.gather(1, best), -torch.inf)

    @property
    def is_known(self) -> Tensor:
        return torch.arange(len(self.toll), device=self.device) != UNKNOWN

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


def _enough(fresh: Iterator[Taught], earlier: list[Taught]) -> list[Taught]:
    """The latest period's, and then the earlier fit's, unless a tiny catalogue has since grown."""
    taught = [next(fresh)]
    rest = iter(earlier) if earlier and earlier[0].shapes == taught[0].shapes else fresh
    while len(taught) < LESSONS and sum(len(each.ratings[0]) for each in taught) < ENOUGH_ROWS:
        if (following := next(rest, None)) is None:
            break
        taught.append(following)
    return taught
