"""Feature lists that learn nothing but counts: baselines for models that name features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from whyrec.models.base import TOP_FEATURES, Config, NamesFeatures, Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Queries
from whyrec.models.data.sparse import feature_counts, top_of_items
from whyrec.models.nn.chance import PRIME, draws


class ContextLists(NamesFeatures):
    """Names the features of a query's contexts, which have a row each of one table."""

    config_type: ClassVar[type[Config]] = Config
    goal = "acc"

    def __init__(self, config: Config, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        lists = [catalog.features.encode(names) for names in _lists(catalog)]
        self.weighted = nn.Buffer(pad_sequence(lists, batch_first=True), persistent=False)
        sizes = torch.tensor([1, *map(len, catalog.contexts.values())])
        self.starts = nn.Buffer(sizes.cumsum(0)[:-1], persistent=False)

    def rows(self, batch: Queries) -> Tensor:
        """Row 0, which holds what is popular in any context, then those of the query's contexts."""
        return nn.functional.pad(batch.context + self.starts, (1, 0))

    def spread(self, features: Tensor, weights: Tensor) -> Tensor:
        """Gives each feature its largest weight, from 0 to 1. Row 0's only fill short lists."""
        is_contextual = torch.arange(features.shape[1], device=features.device)[:, None] > 0
        weights = ((weights + is_contextual) * (features != UNKNOWN)).flatten(1)
        blank = weights.new_zeros(len(features), len(self.catalog.features))
        return blank.scatter_reduce(1, features.flatten(1), weights, "amax")


class Rand(ContextLists):
    """CAESAR's RAND."""

    salt: Tensor

    def __init__(self, config: Config, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.salt = nn.Buffer(torch.randint(PRIME, ()))

    def fit(self, data: Dataset, training: Training) -> None:
        """There is nothing to learn."""

    def weigh_features(self, batch: Queries) -> Tensor:
        features = self.weighted[self.rows(batch)]
        query = (each[:, None, None] for each in (batch.user, batch.item, *batch.context.T))
        return self.spread(features, draws([self.salt, *query, features]))


@dataclass(frozen=True)
class CountConfig(Config):
    damping: float = 10.0
    """How many average reviews each context or item is given beside its own."""

    SPACE: ClassVar[dict[str, Any]] = {"damping": (0.5, 200.0)}


@dataclass(frozen=True)
class PopConfig(CountConfig):
    weighted_only: bool = False
    """Choose among a context's top features by weight, which leave out what every context names."""

    PAPER: ClassVar[dict[str, Any]] = {"weighted_only": True}


class Pop(ContextLists):
    """CAESAR's POP: by the share of a context's reviews that mention the feature."""

    config_type = PopConfig
    config: PopConfig
    features: Tensor
    shares: Tensor

    def __init__(self, config: PopConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        shape = len(self.weighted), min(TOP_FEATURES, len(catalog.features))
        self.features = nn.Buffer(torch.zeros(shape, dtype=torch.long))
        self.shares = nn.Buffer(torch.zeros(shape))

    def fit(self, data: Dataset, training: Training) -> None:
        shape = len(self.features), len(self.catalog.features)
        mentions, reviews = torch.zeros(shape), torch.zeros(len(self.features), 1)
        for part in (data.train, data.anonymous):
            for rows in self.rows(part).T:
                mentions += feature_counts(rows, part.mentioned, shape)
                reviews += rows.bincount(minlength=len(reviews))[:, None]
        damping = self.config.damping
        shares = (mentions + damping * mentions[0] / reviews[0]) / (reviews + damping).clamp(min=1)
        if self.config.weighted_only:
            shares *= torch.zeros(shape).scatter(1, self.weighted, 1)
        top, features = shares.topk(self.shares.shape[1])
        self.shares, self.features = top, features * (top > 0)

    def weigh_features(self, batch: Queries) -> Tensor:
        rows = self.rows(batch)
        return self.spread(self.features[rows], self.shares[rows])


class ItemPop(NamesFeatures):
    """The features that the item's reviews mention most."""

    config_type = CountConfig
    config: CountConfig
    goal = "acc"
    features: Tensor
    counts: Tensor

    def __init__(self, config: CountConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        shape = len(catalog.items), min(TOP_FEATURES, len(catalog.features))
        self.features = nn.Buffer(torch.zeros(shape, dtype=torch.long))
        self.counts = nn.Buffer(torch.zeros(shape))

    def fit(self, data: Dataset, training: Training) -> None:
        self.counts, self.features = top_of_items(
            data, lambda reviews: reviews.mentioned, self.config.damping, self.counts.shape[1]
        )

    def weigh_features(self, batch: Queries) -> Tensor:
        blank = self.counts.new_zeros(len(batch), len(self.catalog.features))
        return blank.scatter(1, self.features[batch.item], self.counts[batch.item])


def _lists(catalog: Catalog) -> Iterator[list[str]]:
    yield catalog.popular
    for category, contexts in catalog.contexts.items():
        yield []  # UNKNOWN's
        yield from (catalog.ranked.get(category, {}).get(name, []) for name in contexts.names)
