"""EASE: a linear item-to-item model with a closed form (Steck, 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from whyrec.models.base import Config, Training
from whyrec.models.baselines.popular import Popular
from whyrec.models.data.dataset import Audience, Catalog, Dataset, Examples
from whyrec.models.data.sparse import matrix

TIE_BREAK = 1e-6
"""What the most reviewed item gains."""


@dataclass(frozen=True)
class EaseConfig(Config):
    penalty: float = 100.0
    """λ."""
    min_rating: float = 0.0
    """Reviews with fewer stars are left out of histories."""
    max_items: int = 10_000
    """Only this many of the most reviewed items get weights: the solve is cubic in them."""
    neighbours: int = 500
    """How many weights each item keeps, the largest in size."""

    SPACE: ClassVar[dict[str, Any]] = {"penalty": (1.0, 3000.0), "min_rating": [0.0, 4.0]}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.penalty:
            raise ValueError("penalty must be above 0")


class Ease(Popular):
    config_type = EaseConfig
    config: EaseConfig

    def __init__(self, config: EaseConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        solved = min(config.max_items, len(catalog.items))
        kept = min(config.neighbours, solved)
        self.slot = nn.Buffer(torch.full([len(catalog.items)], -1))
        """Each item's row of the weights, or -1."""
        self.neighbours = nn.Buffer(torch.zeros(solved, kept, dtype=torch.int32))
        self.weights = nn.Buffer(torch.zeros(solved, kept))

    def fit(self, data: Dataset, training: Training) -> None:
        super().fit(data, training)
        solved, kept = self.weights.shape
        signed = data.train.item.bincount(minlength=len(self.slot))
        items = signed.argsort(descending=True, stable=True)[:solved]
        self.slot[items] = torch.arange(solved)
        user, slot = self._history(data.train.user, data.train)
        x = matrix(user, slot, torch.ones(len(user)), (len(self.catalog.users), solved))
        b = _weights(torch.sparse.mm(x.T, x).to_dense(), self.config.penalty)
        largest = b.abs().topk(kept).indices
        self.neighbours.copy_(items[largest])
        self.weights.copy_(b.gather(1, largest))

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        scores = (TIE_BREAK * self.reviews / self.reviews.max()).repeat(len(audience), 1)
        row, slot = self._history(audience.row, audience)
        cells = row[:, None] * len(self.slot) + self.neighbours[slot]
        scores.view(-1).index_add_(0, cells.flatten(), self.weights[slot].flatten())
        return scores

    def weighted(self, audience: Audience, weight: Tensor) -> Tensor:
        """The scores of histories in which each review has a weight."""
        slot, items = self.slot[audience.item], len(self.slot)
        cells = audience.row[:, None] * items + self.neighbours[slot]
        terms = self.weights[slot] * (weight * (slot >= 0))[:, None]
        scores = weight.new_zeros(len(audience) * items)
        return scores.index_add_(0, cells.flatten(), terms.flatten()).view(-1, items)

    def _history(self, owner: Tensor, reviews: Examples | Audience) -> tuple[Tensor, Tensor]:
        """The distinct pairs of an owner and a slot that count."""
        slot, solved = self.slot[reviews.item], len(self.weights)
        counts = (slot >= 0) & (reviews.rating >= self.config.min_rating)
        pairs = (owner * solved + slot)[counts].unique()
        return pairs // solved, pairs % solved


def _weights(gram: Tensor, penalty: float) -> Tensor:
    """B = -P / diag(P) off the diagonal, where P is the inverse of X'X + λI."""
    gram.diagonal().add_(penalty)
    p = torch.linalg.inv(gram)
    b: Tensor = p.div_(-p.diagonal()).fill_diagonal_(0)
    return b
