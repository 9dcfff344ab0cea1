"""A mean, a user's offset and an item's: the floor that every model is compared with."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor, nn

from whyrec.models.base import Config, Rates, Training
from whyrec.models.data import UNKNOWN, Catalog, Dataset, Queries
from whyrec.models.metrics import rmse

SWEEPS = 10


@dataclass(frozen=True)
class BiasConfig(Config):
    dampings: tuple[float, ...] = (5.0, 1.0, 2.0, 3.0, 10.0, 20.0, 50.0)
    """Pseudo-counts that pull an offset to 0. Validation picks one for users and one for items."""

    def __post_init__(self) -> None:
        if not self.dampings or not all(each > 0 for each in self.dampings):
            raise ValueError("dampings must be one or more positive numbers")


class Bias(Rates):
    config_type = BiasConfig
    config: BiasConfig

    def __init__(self, config: BiasConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.mean = nn.Buffer(torch.zeros(()))
        self.user = nn.Buffer(torch.zeros(len(catalog.users)))
        self.item = nn.Buffer(torch.zeros(len(catalog.items)))

    def rate(self, batch: Queries) -> Tensor:
        return self.mean + self.user[batch.user] + self.item[batch.item]

    def fit(self, data: Dataset, training: Training) -> None:
        def validation_error(dampings: tuple[float, ...]) -> float:
            self._solve(data, *dampings)
            return rmse(self.ratings(data.validation), data.validation.rating)

        # With nothing held out every error is NaN, and the first pair stands.
        self._solve(data, *min(product(self.config.dampings, repeat=2), key=validation_error))

    def _solve(self, data: Dataset, user_damping: float, item_damping: float) -> None:
        """Alternating least squares. Anonymous reviews share UNKNOWN's offset while it runs."""
        users = torch.cat([data.train.user, data.anonymous.user])
        items = torch.cat([data.train.item, data.anonymous.item])
        self.mean.copy_(data.train.rating.mean())
        residual = torch.cat([data.train.rating, data.anonymous.rating]) - self.mean
        self.user.zero_()
        for _ in range(SWEEPS):
            _set_damped_means(self.item, items, residual - self.user[users], item_damping)
            _set_damped_means(self.user, users, residual - self.item[items], user_damping)
        self.user[UNKNOWN] = 0


def floor(data: Dataset) -> Bias:
    """Tuned biases, which every model is compared with."""
    bias = Bias(BiasConfig(), data.catalog)
    bias.fit(data, Training())
    return bias


def _set_damped_means(means: Tensor, groups: Tensor, values: Tensor, damping: float) -> None:
    counts = groups.bincount(minlength=len(means))
    means.copy_(groups.bincount(values, minlength=len(means)) / (counts + damping))
