"""What is being reviewed lately: everywhere, where the user goes, and with a little EASE."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from whyrec.models.base import Config, Training
from whyrec.models.baselines.ease import Ease, EaseConfig
from whyrec.models.baselines.popular import Popular
from whyrec.models.data.dataset import Audience, Catalog, Dataset
from whyrec.models.data.time import ages, present


@dataclass(frozen=True)
class TrendingConfig(Config):
    half_life: float = 120.0
    """The days in which a review loses half its weight."""

    SPACE: ClassVar[dict[str, Any]] = {"half_life": (7.0, 2000.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.half_life:
            raise ValueError("half_life must be above 0")


class Trending(Popular):
    config_type: ClassVar[type[Config]] = TrendingConfig
    config: TrendingConfig

    def fit(self, data: Dataset, training: Training) -> None:
        item = torch.cat([data.train.item, data.anonymous.item])
        day = torch.cat([data.train.day, data.anonymous.day])
        weight = 0.5 ** (ages(day, present(day)) / self.config.half_life)
        self.reviews.copy_(item.bincount(weight, len(self.reviews)))


class TrendingNearby(Trending):
    """log trending + log of the user's share of visits to the item's city, for each item there."""

    def __init__(self, config: TrendingConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.city = nn.Buffer(torch.zeros(len(catalog.items), dtype=torch.long))
        self.cities = len(catalog.contexts.get("destination", [None]))

    def fit(self, data: Dataset, training: Training) -> None:
        super().fit(data, training)
        self.city.copy_(data.destinations)

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        share = self.city.bincount(minlength=self.cities) / len(self.city)
        cells = audience.row * self.cities + self.city[audience.item]
        visits = cells.bincount(minlength=len(audience) * self.cities).view(-1, self.cities)
        nearness = (visits / share.clamp(min=1e-9) + 1).log()  # as if one visit were anywhere
        return (self.reviews + 1e-3).log() + nearness[:, self.city]


@dataclass(frozen=True)
class TrendingEaseConfig(TrendingConfig):
    ease_weight: float = 0.25
    """Of EASE's score, standardised over each user's items."""
    penalty: float = 300.0
    """EASE's λ."""
    history_half_life: float = 365.0
    """The same as `half_life`, for a user's own reviews."""

    SPACE: ClassVar[dict[str, Any]] = TrendingConfig.SPACE | {
        "ease_weight": (0.02, 2.0),
        "penalty": (10.0, 3000.0),
        "history_half_life": (30.0, 3000.0),
    }


class TrendingEase(TrendingNearby):
    config_type = TrendingEaseConfig
    config: TrendingEaseConfig

    def __init__(self, config: TrendingEaseConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.ease = Ease(EaseConfig(config.penalty, max_items=4000), catalog)
        self.now = nn.Buffer(torch.zeros(()))

    def fit(self, data: Dataset, training: Training) -> None:
        super().fit(data, training)
        self.ease.fit(data, training)
        self.now.copy_(present(data.train.day))

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        weight = 0.5 ** (ages(audience.day, self.now) / max(self.config.history_half_life, 1))
        ease = self.ease.weighted(audience, weight)
        spread = ease.std(1, correction=0, keepdim=True).clamp(min=1e-30)
        standardised = (ease - ease.mean(1, keepdim=True)) / spread
        return super().affinity(audience, allowed) + self.config.ease_weight * standardised
