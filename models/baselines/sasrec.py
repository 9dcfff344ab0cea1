"""SASRec: self-attention over a user's latest items foretells the next (Kang and McAuley, 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from whyrec.models.base import Ranks, Training
from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog, Dataset, Examples
from whyrec.models.training.steps import GradientConfig, Losses
from whyrec.models.training.trainer import GradientModel

DAYS = 1 << 17
"""More than any date has since 1970, so that a user and a day make one number."""


@dataclass(frozen=True)
class SasRecConfig(GradientConfig):
    learning_rate: float = 3e-3
    dim: int = 32
    length: int = 20
    """How many of a user's latest items are read."""
    layers: int = 1
    dropout: float = 0.3

    PAPER: ClassVar[dict[str, Any]] = {"dim": 50, "length": 50, "layers": 2, "dropout": 0.5}
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (5e-4, 1e-2),
        "dim": [16, 32, 64],
        "dropout": [0.1, 0.3, 0.5],
    }


class SasRec(GradientModel, Ranks):
    """With a softmax over all items, which beats the paper's one negative sample."""

    config_type = SasRecConfig
    config: SasRecConfig
    goal = "ndcg"

    def __init__(self, config: SasRecConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim = config.dim
        self.item = nn.Embedding(len(catalog.items), dim)
        nn.init.normal_(self.item.weight, std=0.02)
        self.position = nn.Parameter(0.02 * torch.randn(config.length, dim))
        self.dropout, self.norm = nn.Dropout(config.dropout), nn.LayerNorm(dim)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                dim, 1, dim, config.dropout, batch_first=True, norm_first=True
            )
            for _ in range(config.layers)
        )
        self.moments: Tensor
        self.visited: Tensor

    def fit(self, data: Dataset, training: Training) -> None:
        moments, order = _moments(data.train.user, data.train.day).sort(stable=True)
        self.register_buffer("moments", moments, persistent=False)
        self.register_buffer("visited", data.train.item[order], persistent=False)
        super().fit(data, training)

    def losses(self, batch: Examples) -> Losses:
        """Each example is foretold from its user's reviews of earlier days, or all if undated."""
        start = torch.searchsorted(self.moments, batch.user * DAYS)
        until = _moments(batch.user, batch.day) + batch.day.isnan()
        history = self._latest(self.visited, start, torch.searchsorted(self.moments, until))
        logits = self._scores(history.masked_fill(history == batch.item[:, None], UNKNOWN))
        return {
            "next_item": cross_entropy(logits, batch.item, reduction="none")
            .mul(batch.item != UNKNOWN)
            .mean()
        }

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        order = _moments(audience.row, audience.day).argsort(stable=True)
        rows = torch.arange(len(audience) + 1, device=self.device)
        bounds = torch.searchsorted(audience.row, rows)
        return self._scores(self._latest(audience.item[order], bounds[:-1], bounds[1:]))

    def _latest(self, items: Tensor, start: Tensor, end: Tensor) -> Tensor:
        """The last items of each range, padded at the front."""
        places = end[:, None] + torch.arange(-self.config.length, 0, device=end.device)
        padded = nn.functional.pad(items, (1, 0), value=UNKNOWN)
        return padded[(1 + places) * (places >= start[:, None])]

    def _scores(self, history: Tensor) -> Tensor:
        length, dim = self.config.length, self.config.dim
        x = self.dropout(self.item(history) * dim**0.5 + self.position)  # Eq. 1
        steps = torch.arange(length, device=history.device)
        is_hidden = (steps[:, None] < steps) | (history == UNKNOWN)[:, None]
        for block in self.blocks:  # Eq. 2 to 5
            x = block(x, is_hidden & (steps[:, None] != steps))
        scores: Tensor = self.norm(x[:, -1]) @ self.item.weight.T  # Eq. 6
        return scores


def _moments(owner: Tensor, day: Tensor) -> Tensor:
    return owner * DAYS + day.nan_to_num(DAYS - 2).long()
