"""Estimates whose bootstrap draws are paired across models, splits and nights.

A metric is a function of sums. The sums are tallied in buckets by a hash of the user, and one
fixed matrix reweights the buckets, so a user weighs the same in draw n of every measurement.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUCKETS, DRAWS = 512, 1000
type Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Measurement:
    values: Floats
    """The estimate, then its draws."""
    users: int
    """How many it rests on. With a mere handful, the interval is too narrow."""

    @classmethod
    def point(cls, estimate: float, users: int) -> Self:
        """A measurement without an interval."""
        return cls(np.r_[estimate, np.full(DRAWS, math.nan)], users)

    @classmethod
    def mean(cls, parts: Sequence[Self]) -> Self:
        """Over splits. They share their users, and the paired draws allow for that."""
        return cls(np.mean([p.values for p in parts], 0), max(p.users for p in parts))

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.values - other.values, min(self.users, other.users))

    @property
    def estimate(self) -> float:
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        """95%. NaN where there is none."""
        low, high = np.quantile(self.values[1:], [0.025, 0.975])
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """Two-sided, against 0: the paired test, when this is a gap."""
        draws = self.values[1:]
        if np.isnan(draws).any():
            return math.nan
        rarer_side = min(int((draws <= 0).sum()), int((draws >= 0).sum()))
        return min(2 * (rarer_side + 1) / (DRAWS + 1), 1.0)


def sums(values: ArrayLike, users: Sequence[str]) -> Floats:
    """The sum over the rows of `values`, then that sum in each draw."""
    rows = np.asarray(values, np.float64)
    tallies = np.zeros((BUCKETS, *rows.shape[1:]))
    np.add.at(tallies, [zlib.crc32(user.encode()) % BUCKETS for user in users], rows)
    return np.asarray(_weights() @ tallies)


def mean(values: ArrayLike, users: Sequence[str]) -> Measurement:
    """The mean of one value for each of `users`, of whom there must be some."""
    total, count = sums(np.column_stack([values, np.ones(len(users))]), users).T
    return Measurement(total / count, len(set(users)))


@cache
def _weights() -> Floats:
    """The Bayesian bootstrap's, which never leave a draw empty. RandomState's stream is frozen."""
    return np.vstack(
        [np.ones(BUCKETS), np.random.RandomState(0).exponential(size=(DRAWS, BUCKETS))]
    )
