"""Factorisation machines over a query's user, item and contexts: what AFM and NFM share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import Catalog, Queries
from whyrec.models.nn.layers import ContextEmbedding, IdEmbedding
from whyrec.models.nn.residual_rater import RatingNetwork, RatingNetworkConfig


@dataclass(frozen=True)
class FieldConfig(RatingNetworkConfig):
    PAPER: ClassVar[dict[str, Any]] = RatingNetworkConfig.PAPER | {"dim": 8}


class FieldModel(RatingNetwork):
    """A weight for each of the query's ids, plus what `interact` makes of their vectors."""

    config_type = FieldConfig
    config: FieldConfig

    def __init__(self, config: FieldConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        width = 1 + config.dim  # the weight, then the vector
        self.user = IdEmbedding(catalog.users, width, config.user_dropout)
        self.item = IdEmbedding(catalog.items, width)
        self.context = ContextEmbedding(catalog, width)
        for table in (self.user, self.item, self.context):
            nn.init.zeros_(table.weight[:, 0])

    @abstractmethod
    def interact(self, vectors: Tensor) -> Tensor:
        """One number from each row's vectors."""

    def forward(self, batch: Queries) -> tuple[Tensor, Tensor]:
        ids = torch.stack([self.user(batch.user), self.item(batch.item)], 1)
        fields = torch.cat([ids, self.context(batch.context)], 1)
        return fields[..., 0].sum(1) + self.interact(fields[..., 1:]), ids
