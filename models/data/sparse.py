"""Sparse matrices of who reviewed what, and of which features they named."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from whyrec.models.data.dataset import UNKNOWN, Dataset, Examples, Ragged

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", UserWarning)

CELLS_AT_ONCE = 1 << 22


def matrix(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """In COO form, with the values of one cell summed."""
    cells = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(cells, values, shape, check_invariants=False).coalesce()


def feature_counts(owners: Tensor, features: Ragged, shape: tuple[int, int]) -> Tensor:
    """How many of each owner's reviews have each of the catalog's features."""
    review, feature = features.pairs()
    is_known = feature != UNKNOWN
    review, feature = review[is_known], feature[is_known]
    return matrix(owners[review], feature, torch.ones(len(feature)), shape)


def with_values(cells: Tensor, values: Tensor) -> Tensor:
    """A CSR matrix with the same cells as another."""
    indices = cells.crow_indices(), cells.col_indices()
    return torch.sparse_csr_tensor(*indices, values, cells.shape, check_invariants=False)


def top_of_items(
    data: Dataset, said: Callable[[Examples], Ragged], damping: float, k: int
) -> tuple[Tensor, Tensor]:
    """Each item's `k` largest counts of what its reviews have `said`, and which features they are.

    An item is given `damping` average reviews beside its own.
    """
    shape = len(data.catalog.items), len(data.catalog.features)
    train, anonymous = data.train, data.anonymous
    counts = feature_counts(train.item, said(train), shape)
    counts += feature_counts(anonymous.item, said(anonymous), shape)
    average = counts.sum(0).to_dense() / (len(train) + len(anonymous))
    blocks = torch.arange(shape[0]).split(max(CELLS_AT_ONCE // shape[1], 1))
    tops = [
        (counts.index_select(0, rows).to_dense() + damping * average).topk(k) for rows in blocks
    ]
    return torch.cat([top.values for top in tops]), torch.cat([top.indices for top in tops])
