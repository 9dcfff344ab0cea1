"""The most reviewed items first, for everyone: the baseline of every ranking."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from whyrec.models.base import Config, Ranks, Training
from whyrec.models.data.dataset import Audience, Catalog, Dataset


class Popular(Ranks):
    config_type: ClassVar[type[Config]] = Config
    goal = "ndcg"
    tunes = False

    def __init__(self, config: Config, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.reviews = nn.Buffer(torch.zeros(len(catalog.items)))

    def fit(self, data: Dataset, training: Training) -> None:
        items = torch.cat([data.train.item, data.anonymous.item])
        self.reviews.copy_(items.bincount(minlength=len(self.reviews)))

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        return self.reviews.expand_as(allowed)
