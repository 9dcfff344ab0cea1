"""Sparse matrices of who reviewed what, and of which features they named."""

import warnings

import torch
from torch import Tensor

from whyrec.models.data.dataset import UNKNOWN, Ragged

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


def most_counted(counts: Tensor, prior: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The `k` largest of each row of `counts` plus `prior`, and their columns."""
    blocks = torch.arange(len(counts)).split(max(CELLS_AT_ONCE // len(prior), 1))
    tops = [(counts.index_select(0, rows).to_dense() + prior).topk(k) for rows in blocks]
    return torch.cat([top.values for top in tops]), torch.cat([top.indices for top in tops])
