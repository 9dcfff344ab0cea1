"""Measures of ratings and of named features. Each is NaN where it has nothing to measure."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

FeatureLists = Sequence[Sequence[str]]
RESAMPLES = 1000


def rmse(predicted: Tensor, actual: Tensor) -> float:
    return float((predicted - actual).double().square().mean().sqrt())


def mae(predicted: Tensor, actual: Tensor) -> float:
    return float((predicted - actual).double().abs().mean())


def accuracy(named: FeatureLists, mentioned: FeatureLists) -> float:
    """CAESAR's ACC (Eq. 14): how many of the named features a review mentions, on average."""
    hits = sum(len({*ours} & {*theirs}) for ours, theirs in zip(named, mentioned, strict=True))
    return hits / len(named) if named else math.nan


def diversity(named: FeatureLists) -> float:
    """CAESAR's DIV (Eq. 15): how many features two lists share, on average. Lower is better."""
    counts = Counter(feature for features in named for feature in set(features))
    shared = sum(math.comb(count, 2) for count in counts.values())
    return shared / math.comb(len(named), 2) if len(named) > 1 else math.nan


class Gap(NamedTuple):
    """One RMSE less another, with its 95% interval."""

    estimate: float
    low: float
    high: float


def rmse_gap(ours: Tensor, theirs: Tensor, actual: Tensor) -> Gap:
    """A seeded, paired bootstrap over the rows, of which there must be some."""
    errors = (torch.stack([ours, theirs], 1) - actual[:, None]).double().square()
    generator = torch.Generator().manual_seed(0)
    draws = (
        torch.randint(len(actual), actual.shape, generator=generator) for _ in range(RESAMPLES)
    )
    both = torch.stack([errors[rows].mean(0).sqrt() for rows in draws])
    gaps = both[:, 0] - both[:, 1]
    estimate = rmse(ours, actual) - rmse(theirs, actual)
    return Gap(estimate, float(gaps.quantile(0.025)), float(gaps.quantile(0.975)))
