"""Vectors of items, from who reviews them and from what is written of them."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from whyrec.models.data.dataset import UNKNOWN, Dataset
from whyrec.models.data.tokens import END
from whyrec.models.grounded.reviews import Reviews, known
from whyrec.models.grounded.tallies import counted, key, total

ITERATIONS = 4
REVIEWS_AT_ONCE = 100_000


class ItemVectors(NamedTuple):
    """Items that are alike in each sense have vectors that point the same way."""

    crowd: Tensor
    """Who reviews it."""
    text: Tensor
    """What they write."""
    label: Tensor
    """Its name and categories."""

    @classmethod
    def of(cls, reviews: Reviews, data: Dataset, dim: int) -> Self:
        items = len(data.catalog.items)
        item, user, _ = counted(key(reviews.item, reviews.user)[reviews.user != UNKNOWN])
        degrees = user.bincount()[user] * (item.bincount()[item] + 1)
        crowd = embed(item, user, degrees.rsqrt(), items, dim, power=2)
        text = topics(*_terms(reviews, len(data.catalog.features)), items, dim)
        labels = key(*data.labels.pairs()) if data.labels else item[:0]
        return cls(crowd, text, topics(*counted(labels), items, dim // 2))


def _terms(reviews: Reviews, features: int) -> tuple[Tensor, Tensor, Tensor]:
    """How often each item's reviews praise a feature, fault it, or use a word."""
    turn = reviews.item % (1 + len(reviews) // REVIEWS_AT_ONCE)
    found = []
    for some in (reviews[turn == each] for each in range(int(turn.max()) + 1)):
        keys = [key(some.item[:, None], some.words + 2 * features)[some.words > END]]
        for side, (row, feature) in enumerate(map(known, (some.praised, some.faulted))):
            keys.append(key(some.item[row], feature + side * features))
        item, term, times = counted(torch.cat(keys))
        found.append((item.int(), term.int(), times))
    item, term, times = map(torch.cat, zip(*found, strict=True))
    return item, term, times


def topics(item: Tensor, term: Tensor, times: Tensor, items: int, dim: int) -> Tensor:
    """Latent semantic analysis: TF-IDF, of the terms that several items share."""
    holders = term.bincount()
    rarity = (items / holders.clamp(min=1)).log() * (holders > 1)
    weight = times.log1p().mul_(rarity.index_select(0, term))
    lengths = total(item, weight.square(), items).sqrt().clamp(min=1e-6)
    return embed(item, term, weight.div_(lengths.index_select(0, item)), items, dim, power=1)


def embed(row: Tensor, column: Tensor, values: Tensor, rows: int, dim: int, power: int) -> Tensor:
    """Unit vectors of a sparse matrix's rows, from its leading singular vectors.

    They are found by subspace iteration (Halko et al., 2011), with no basis of the many columns.
    """
    if not values.any():
        return torch.zeros(rows, dim)
    columns = int(column.max()) + 1
    forth, back = _Sparse.of(row, column, values, rows), _Sparse.of(column, row, values, columns)
    seeded = torch.Generator().manual_seed(0)
    basis = torch.randn(rows, min(dim + 8, rows, columns), generator=seeded)
    for _ in range(ITERATIONS):
        basis = torch.linalg.qr(forth @ (back @ basis)).Q
    squares, turn = torch.linalg.eigh((basis.T @ (forth @ (back @ basis))).double())
    squares = squares * (squares > 1e-6 * squares.max())  # the rest is rounding
    vectors = basis @ (turn * squares ** (power / 2)).flip(1)[:, :dim].float()
    is_described = total(row, values.abs(), rows)[:, None] > 0
    return pad(normalize(vectors * is_described), (0, dim - vectors.shape[1]))


class _Sparse(NamedTuple):
    """A matrix by rows."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    @classmethod
    def of(cls, row: Tensor, column: Tensor, values: Tensor, rows: int) -> "_Sparse":
        order = (row.long() << 32).add_(torch.arange(len(row))).numpy()
        order.sort()
        order &= 0xFFFFFFFF
        sizes = row.bincount(minlength=rows)
        columns, ordered = (
            each.index_select(0, torch.from_numpy(order)) for each in (column.int(), values)
        )
        return cls(columns, (sizes.cumsum(0) - sizes).int(), ordered)

    def __matmul__(self, dense: Tensor) -> Tensor:
        table = dense.contiguous()
        return embedding_bag(
            self.columns, table, self.starts, mode="sum", per_sample_weights=self.values
        )
