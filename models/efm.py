"""EFM: ratings factorised with users' attention to features and items' quality on them.

After Zhang et al. (2014). All three matrices are centred here, so factors may be negative.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from whyrec.models.als import Cells
from whyrec.models.base import STARS, TOP_FEATURES, NamesFeatures, Ranks
from whyrec.models.data import UNKNOWN, Audience, Catalog, Dataset, Examples, Queries
from whyrec.models.factors import FactorConfig, FactorModel
from whyrec.models.sparse import feature_counts, matrix, with_values

N = STARS[1]
JUDGED = 4096
"""How many validation rows have their features checked after each sweep."""


@dataclass(frozen=True)
class EfmConfig(FactorConfig):
    dim: int = 24
    explicit_share: float = 0.4
    """The share of the factors that also explain features. The rest are latent."""
    feature_weight: float = 0.1
    """λx and λy."""
    most_cared: int = 15
    """k: how many of a user's features count."""
    alpha: float = 0.85
    """The features' share of a ranking score. The rest is the rating's."""

    PAPER: ClassVar[dict[str, Any]] = {"dim": 100, "biases": False}
    SPACE: ClassVar[dict[str, Any]] = FactorConfig.SPACE | {
        "feature_weight": (0.01, 3.0),
        "most_cared": [5, 10, 15, 30],
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.alpha, self.explicit_share) > 1:
            raise ValueError("alpha and explicit_share must be 1 or less")


class Profiles:
    """X or Y less each feature's mean, without a dense copy. What is never mentioned is 0."""

    def __init__(self, cells: Tensor, values: Tensor) -> None:
        self.rows = with_values(cells.to_sparse_csr(), values)
        self.columns = matrix(*cells.indices().flip(0), values, cells.T.shape).to_sparse_csr()
        self.has_any = (self.rows.crow_indices().diff() > 0).float()[:, None]
        """Rows without a mention say nothing, and are left at the mean."""
        self.mean = (self.columns @ self.has_any)[:, 0] / self.has_any.sum().clamp(min=1)

    def times(self, v: Tensor) -> Tensor:
        return self.rows @ v - self.has_any * (self.mean @ v)

    def transposed_times(self, u: Tensor) -> Tensor:
        return self.columns @ u - self.mean[:, None] * (self.has_any.T @ u)


class Efm(FactorModel, NamesFeatures, Ranks):
    """`user` is [U1 H1] and `item` is [U2 H2]. `feature` is V, with zeros beside H1 and H2."""

    config_type = EfmConfig
    config: EfmConfig
    goal = "acc"

    def __init__(self, config: EfmConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.feature = nn.Buffer(torch.zeros(len(catalog.features), config.dim))
        self.mean_attention = nn.Buffer(torch.zeros(len(catalog.features)))
        self.mean_quality = nn.Buffer(torch.zeros(len(catalog.features)))

    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        x, y = _attention(data), _quality(data)
        self.mean_attention, self.mean_quality = x.mean, y.mean
        weight, ridge = self.config.feature_weight, self.config.penalty * torch.eye(self.config.dim)
        explicit = max(round(self.config.explicit_share * self.config.dim), 1)
        while True:
            u1, u2 = self.user[:, :explicit], self.item[:, :explicit]
            gram = weight * (u1.T @ u1 + u2.T @ u2) + ridge[:explicit, :explicit]
            pull = weight * (x.transposed_times(u1) + y.transposed_times(u2))
            v = self.feature = pad(pull @ gram.inverse(), (0, self.config.dim - explicit))
            penalty = weight * v.T @ v + ridge
            self.user = by_user.solve(self.user, self.item, penalty, weight * x.times(v))
            self.item = by_item.solve(self.item, self.user, penalty, weight * y.times(v))
            yield

    def judge(self, rows: Examples) -> float:
        """The ratings' loss, plus the share of the named features that the reviews lack."""
        some = rows[:: 1 + len(rows) // JUDGED]
        named = _largest(self.weigh_features(some), TOP_FEATURES) > 0
        hits = named[some.mentioned.pairs()].sum()
        return super().judge(rows) + 1 - float(hits) / (TOP_FEATURES * len(some))

    def weigh_features(self, batch: Queries) -> Tensor:
        """Of the features that the user cares most about, those that the item does best on."""
        quality = self.mean_quality + self.item[batch.item] @ self.feature.T
        return (self._cared(batch.user) > 0) * quality.clamp(min=1e-6)

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        """The paper's ranking score. It reads the trained user, not the history."""
        user, alpha = audience.user, self.config.alpha
        cared = self._cared(user) / (self.config.most_cared * N)
        match = (cared @ self.mean_quality)[:, None] + cared @ self.feature @ self.item.T
        biases = self.baseline.mean + self.baseline.user[user, None] + self.baseline.item
        return alpha * match + (1 - alpha) * (biases + self.trust * self.user[user] @ self.item.T)

    def _cared(self, user: Tensor) -> Tensor:
        """The estimated attention to each user's `most_cared` features, and 0 to the rest."""
        attention = self.mean_attention + self.user[user] @ self.feature.T
        attention[:, UNKNOWN] = 0
        return _largest(attention.relu_(), self.config.most_cared)


def _attention(data: Dataset) -> Profiles:
    """X, from how many of a user's reviews mention a feature."""
    shape = len(data.catalog.users), len(data.catalog.features)
    t = feature_counts(data.train.user, data.train.mentioned, shape)
    return Profiles(t, 1 + (N - 1) * (2 * t.values().sigmoid() - 1))


def _quality(data: Dataset) -> Profiles:
    """Y, from how many of an item's reviews praise a feature, less how many fault it."""
    shape = len(data.catalog.items), len(data.catalog.features)
    signed = [
        sign * feature_counts(part.item, features, shape)
        for part in (data.train, data.anonymous)
        for sign, features in ((0, part.mentioned), (1, part.praised), (-1, part.faulted))
    ]
    net = sum(signed[1:], signed[0]).coalesce()
    return Profiles(net, 1 + (N - 1) * net.values().sigmoid())


def _largest(weights: Tensor, count: int) -> Tensor:
    """Keeps each row's largest weights, and makes the rest 0."""
    top, columns = weights.topk(min(count, weights.shape[1]))
    return torch.zeros_like(weights).scatter_(1, columns, top)
