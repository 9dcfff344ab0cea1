"""EFM: ratings factorised with users' attention to features and items' quality on them.

After Zhang et al. (2014). All three matrices are centred here, so factors may be negative.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from whyrec.models.base import STARS, TOP_FEATURES, NamesFeatures, Ranks
from whyrec.models.data.dataset import UNKNOWN, Audience, Catalog, Dataset, Examples, Queries
from whyrec.models.data.sparse import feature_counts, matrix, with_values
from whyrec.models.nn.factor_model import FactorConfig, FactorModel
from whyrec.models.nn.layers import pool
from whyrec.models.training.als import Cells

N = STARS[1]
JUDGED = 2048
"""How many validation rows have their features checked after each sweep."""


@dataclass(frozen=True)
class EfmConfig(FactorConfig):
    dim: int = 24
    explicit_share: float = 0.4
    """The share of the factors that also explain features. The rest are latent."""
    feature_weight: float = 0.2
    """λx and λy: the weight of the feature matrices' losses."""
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
        (row, column), (height, width) = cells.indices(), cells.shape
        self.columns = matrix(column, row, values, (width, height)).to_sparse_csr()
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
    feature: Tensor
    mean_attention: Tensor
    mean_quality: Tensor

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
        v = _principal_directions(x, y, explicit)
        while True:
            v = self.feature = pad(v, (0, self.config.dim - v.shape[1]))
            penalty = weight * v.T @ v + ridge
            self.user = by_user.solve(self.user, self.item, penalty, weight * x.times(v))
            self.item = by_item.solve(self.item, self.user, penalty, weight * y.times(v))
            yield
            u1, u2 = self.user[:, :explicit], self.item[:, :explicit]
            gram = weight * (u1.T @ u1 + u2.T @ u2) + ridge[:explicit, :explicit]
            v = weight * (x.transposed_times(u1) + y.transposed_times(u2)) @ gram.inverse()

    def judge(self, rows: Examples) -> float:
        """The ratings' loss, plus the share of the named features that the reviews lack."""
        some = rows[:: 1 + len(rows) // JUDGED]
        terms, features = self._terms(some)
        named = features.gather(1, terms.topk(min(TOP_FEATURES, terms.shape[1])).indices)
        row, feature = some.mentioned.pairs()
        hits = ((named[row] == feature[:, None]) & (named[row] != UNKNOWN)).sum()
        return super().judge(rows) + 1 - float(hits) / (TOP_FEATURES * len(some))

    def weigh_features(self, batch: Queries) -> Tensor:
        terms, features = self._terms(batch)
        return terms.new_zeros(len(batch), len(self.feature)).scatter_(1, features, terms)

    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        """The paper's ranking score. It reads the trained user, not the history."""
        user, alpha = audience.user, self.config.alpha
        attention, features = self._cared(user)
        match = pool(attention, self.feature[features]) @ self.item.T
        match += pool(attention, self.mean_quality[features, None])
        biases = self.baseline.mean + self.baseline.user[user, None] + self.baseline.item
        rating = biases + self.trust * self.user[user] @ self.item.T
        return alpha * match / (self.config.most_cared * N) + (1 - alpha) * rating

    def _terms(self, batch: Queries) -> tuple[Tensor, Tensor]:
        """How far the user cares about a feature and the item does well on it, and which it is."""
        attention, features = self._cared(batch.user)
        own = (embedding(features, self.feature) * self.item[batch.item, None]).sum(2)
        return attention * (self.mean_quality[features] + own).clamp(min=1e-6), features

    def _cared(self, user: Tensor) -> tuple[Tensor, Tensor]:
        """The estimated attention to each user's `most_cared` features, and which they are."""
        distinct, row = user.unique(return_inverse=True)
        attention = torch.addmm(self.mean_attention, self.user[distinct], self.feature.T)
        top, features = attention.topk(min(self.config.most_cared, len(self.feature)))
        return top[row].relu(), features[row]


def _principal_directions(x: Profiles, y: Profiles, count: int) -> Tensor:
    """A start for V, by power iteration. A random one lingers near 0, which looks like the end."""
    v = torch.randn(len(x.mean), count)
    for _ in range(3):
        v, scales = torch.linalg.qr(x.transposed_times(x.times(v)) + y.transposed_times(y.times(v)))
    return torch.mul(v, scales.diagonal().abs() ** 0.25)  # U and V share each singular value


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
