"""Ratings as tuned biases plus a product of factors, fitted by alternating least squares."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from whyrec.models.base import STARS, Config, Rates, Training
from whyrec.models.baselines.bias import Bias, BiasConfig
from whyrec.models.data.dataset import Catalog, Dataset, Examples, Queries
from whyrec.models.nn.residual_rater import share_that_holds
from whyrec.models.training.als import Cells

PATIENCE = 2
"""A sweep has no noise to wait out."""


@dataclass(frozen=True)
class FactorConfig(Config):
    dim: int = 16
    penalty: float = 5.0
    """The weight of each vector's squared norm, beside errors that are summed."""
    biases: bool = True
    """Start from user and item biases. Without them the factors start from the mean alone."""
    tolerance: float = 1e-3
    """A sweep that takes less than this share off the validation loss counts as no progress."""

    PAPER: ClassVar[dict[str, Any]] = {"dim": 50, "biases": False}
    SPACE: ClassVar[dict[str, Any]] = {"dim": [8, 16, 32, 64], "penalty": (1.0, 100.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.penalty:
            raise ValueError("penalty must be above 0")


class FactorModel(Rates):
    """rating = baseline + trust * (user·item - shift)."""

    config_type: ClassVar[type[Config]] = FactorConfig
    config: FactorConfig
    shift: ClassVar[float] = 0.0
    """The product of a user and an item that nothing is known about."""
    trust: Tensor
    user: Tensor
    item: Tensor

    def __init__(self, config: FactorConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.baseline = Bias(BiasConfig(), catalog)
        self.trust = nn.Buffer(torch.ones(()))
        self.prior = math.sqrt(self.shift / config.dim)
        """The penalty pulls each factor towards this."""
        self.user = nn.Buffer(torch.full([len(catalog.users), config.dim], self.prior))
        self.item = nn.Buffer(torch.full([len(catalog.items), config.dim], self.prior))

    @abstractmethod
    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        """Gives `user` and `item` new, better tensors, and yields, without end."""

    def rate(self, batch: Queries) -> Tensor:
        return self.baseline.rate(batch) + self.trust * self._correction(batch)

    def fit(self, data: Dataset, training: Training) -> None:
        """Leaves the model with the factors of its best sweep."""
        self.baseline.start(data, with_offsets=self.config.biases)
        is_rated = data.train.item.bincount(minlength=len(self.item)) > 0
        self.item += is_rated[:, None] * torch.randn_like(self.item) / math.sqrt(self.config.dim)
        sweeps = self.sweeps(data, *self._cells(data.train))
        if self.choices:
            deque(islice(sweeps, self.choices["sweeps"]), maxlen=0)
            self.trust.fill_(self.choices["trust"])
        else:
            self._sweep_while_it_pays(sweeps, data, training)

    def _sweep_while_it_pays(
        self, sweeps: Iterator[None], data: Dataset, training: Training
    ) -> None:
        best_loss, best_state, stalled = math.inf, self.state_dict(), 0
        for epoch, _ in zip(range(1, training.epochs + 1), sweeps, strict=False):
            loss = self.judge(data.validation if len(data.validation) else data.train)
            training.on_step(epoch, len(data.train), len(data.train))
            training.on_epoch(epoch, {"validation_loss": loss})
            stalled = 0 if loss < best_loss * (1 - self.config.tolerance) else stalled + 1
            if loss < best_loss:
                best_loss, best_state = loss, self.state_dict()
                self.choices = {"sweeps": epoch, "trust": float(self.trust)}
            if stalled >= min(PATIENCE, training.patience):
                break
        self.load_state_dict(best_state)

    def judge(self, rows: Examples) -> float:
        """Fits `trust` to the rows, and gives the loss that is left."""
        baseline, correction = self.baseline.rate(rows), self._correction(rows)
        if self.config.biases:
            self.trust = share_that_holds(correction, rows.rating - baseline)
        ratings = (baseline + self.trust * correction).clamp(*STARS)
        return float((ratings - rows.rating).square().mean())

    def ridge(self, cells: Cells, start: Tensor, fixed: Tensor, prior: Tensor | float) -> Tensor:
        penalty = self.config.penalty
        return cells.solve(start, fixed, penalty, penalty * prior)

    def _correction(self, batch: Queries) -> Tensor:
        user, item = embedding(batch.user, self.user), embedding(batch.item, self.item)
        return (user * item).sum(1) - self.shift

    def _cells(self, train: Examples) -> tuple[Cells, Cells]:
        left = train.rating - self.baseline.rate(train) + self.shift
        users, items = len(self.user), len(self.item)
        return (
            Cells.of(train.user, train.item, left, (users, items)),
            Cells.of(train.item, train.user, left, (items, users)),
        )
