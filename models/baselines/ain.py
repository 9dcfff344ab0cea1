"""AIN: each context's effect on the user and on the item, by attention (Mei et al., 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import Catalog, Queries
from whyrec.models.nn.layers import Attention, ContextEmbedding, IdEmbedding, Interaction, pool
from whyrec.models.nn.residual_rater import RatingNetwork, RatingNetworkConfig


@dataclass(frozen=True)
class AinConfig(RatingNetworkConfig):
    PAPER: ClassVar[dict[str, Any]] = RatingNetworkConfig.PAPER | {"dim": 16}


class Pathway(nn.Module):
    """One side's vector, as the contexts change it."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.effect, self.join = Interaction(dim, 0), Interaction(dim, 0)
        self.attention = Attention(dim)

    def forward(self, own: Tensor, contexts: Tensor) -> Tensor:
        effects = self.effect(own[:, None].expand_as(contexts), contexts)
        weights = self.attention(self.attention.keys(effects), own, contexts.sum(1))
        joined: Tensor = self.join(own, pool(weights, effects))
        return own + joined


class Ain(RatingNetwork):
    config_type = AinConfig
    config: AinConfig

    def __init__(self, config: AinConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        width = 1 + config.dim  # the bias, then the vector
        self.user = IdEmbedding(catalog.users, width, config.user_dropout)
        self.item = IdEmbedding(catalog.items, width)
        self.context = ContextEmbedding(catalog, config.dim, scale=1.0)
        self.user_pathway, self.item_pathway = Pathway(config.dim), Pathway(config.dim)
        self.dropout = nn.Dropout(config.dropout)
        for table in (self.user, self.item):
            nn.init.zeros_(table.weight[:, 0])

    def forward(self, batch: Queries) -> tuple[Tensor, Tensor]:
        user, item = self.user(batch.user), self.item(batch.item)
        contexts = self.context(batch.context)
        p, q = self.user_pathway(user[:, 1:], contexts), self.item_pathway(item[:, 1:], contexts)
        rating = self.dropout(p * q).sum(1) + user[:, 0] + item[:, 0]
        return rating, torch.stack([user, item], 1)
