"""A mean, a user's offset and an item's: the baseline that every model is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from whyrec.models.base import STARS, Config, Rates, Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Queries

SWEEPS = 10
TRIAL_SWEEPS = 3
"""Enough to tell which dampings are better."""
LEFT_OUT_ROWS = 2000
"""The leave-one-out error counts for as much as this many validation rows."""

Pair = tuple[float, float]
"""The users' damping and the items'."""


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

    def start(self, data: Dataset, with_offsets: bool) -> None:
        """Fit as another model's starting point, which may be the mean alone."""
        if with_offsets:
            self.fit(data, Training())
        else:
            self.mean.copy_(data.train.rating.mean())

    def fit(self, data: Dataset, training: Training) -> None:
        self.mean.copy_(data.train.rating.mean())
        users = torch.cat([data.train.user, data.anonymous.user]).int()
        items = torch.cat([data.train.item, data.anonymous.item]).int()
        residual = torch.cat([data.train.rating, data.anonymous.rating]) - self.mean
        by_user = _Side(users, items, residual, len(self.user))
        by_item = _Side(items, users, residual, len(self.item))

        def solve(dampings: Pair, sweeps: int) -> None:
            """Alternating least squares. Anonymous reviews share UNKNOWN's offset while it runs."""
            self.user.zero_()
            for _ in range(sweeps):
                self.item.copy_(by_item.offsets(self.user, dampings[1]))
                self.user.copy_(by_user.offsets(self.item, dampings[0]))
            self.user[UNKNOWN] = 0

        @cache
        def error(dampings: Pair) -> float:
            """On the validation rows, which may be too few alone, and by leave-one-out."""
            solve(dampings, TRIAL_SWEEPS)
            held_out = self.rate(data.validation).clamp(*STARS) - data.validation.rating
            leverage = by_user.leverage(dampings[0]) + by_item.leverage(dampings[1])
            left_out = (residual - self.user[users] - self.item[items]) / (1 - leverage).clamp(
                min=0.1
            )
            return float(
                held_out.square().sum()
                + LEFT_OUT_ROWS * left_out[: len(data.train)].square().mean()
            )

        dampings = self.choose("dampings", lambda: _descend(self.config.dampings, error))
        solve(dampings, SWEEPS)


class _Side:
    """The users' or the items' half of the problem."""

    def __init__(self, own: Tensor, other: Tensor, residual: Tensor, size: int) -> None:
        self.own, self.other = own, other
        self.counts = own.bincount(minlength=size)
        self.totals = own.bincount(residual, minlength=size)

    def offsets(self, others: Tensor, damping: float) -> Tensor:
        explained = self.own.bincount(others.index_select(0, self.other), len(self.totals))
        return (self.totals - explained) / (self.counts + damping)

    def leverage(self, damping: float) -> Tensor:
        """How much of each rating goes into its own offset."""
        return (self.counts + damping).reciprocal()[self.own]


def _descend(choices: tuple[float, ...], error: Callable[[Pair], float]) -> Pair:
    """Walks downhill from the first choice, moving one side to its next value at a time."""
    ordered = sorted(choices)
    near = {each: ordered[max(n - 1, 0) : n + 2] for n, each in enumerate(ordered)}
    best, last = (choices[0], choices[0]), None
    while best != last:
        last = best
        best = min([best, *((user, best[1]) for user in near[best[0]])], key=error)
        best = min([best, *((best[0], item) for item in near[best[1]])], key=error)
    return best


def tuned_biases(data: Dataset) -> Bias:
    """Tuned biases, which every model is compared with."""
    bias = Bias(BiasConfig(), data.catalog)
    bias.fit(data, Training())
    return bias
