"""Sparse counting. Nothing here holds users x items, or items x items."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from whyrec.models.data import sparse
from whyrec.models.nn.top_k import top_of_groups


class Counted(nn.Module):
    """A module whose tensors are counted from data, which also decides their sizes."""

    def keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.clone(memory_format=torch.contiguous_format))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        names = (key.removeprefix(prefix) for key in state if key.startswith(prefix))
        for name in names:
            if "." not in name:
                self.register_buffer(name, state[prefix + name])
        super()._load_from_state_dict(state, prefix, *rest)


class Sums(Counted):
    """For each pair of numbers, how often it occurs and the sums of the values beside it."""

    keys: Tensor
    sums: Tensor

    def count(self, left: Tensor, right: Tensor, *values: Tensor) -> None:
        keys, group = _key(left, right).unique(return_inverse=True)
        columns = (torch.ones(len(group)), *values)
        sums = torch.stack([total(group, each, len(keys)) for each in columns])
        last = torch.tensor([torch.iinfo(keys.dtype).max])  # so that every search ends on some key
        self.keep(keys=torch.cat([keys, last]), sums=pad(sums, (0, 1)))

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        wanted = _key(left, right)
        place = torch.searchsorted(self.keys, wanted)
        return self.sums[:, place] * (self.keys[place] == wanted)


def _key(left: Tensor, right: Tensor) -> Tensor:
    return (left.long() << 32) + right


def total(group: Tensor, values: Tensor | float, size: int) -> Tensor:
    """The sum of each group's values, which may be rows."""
    values = (
        values if isinstance(values, Tensor) else torch.full_like(group, values, dtype=torch.float)
    )
    return values.new_zeros(size, *values.shape[1:]).index_add_(0, group, values)


def mean(group: Tensor, values: Tensor, size: int, damping: float) -> Tensor:
    """Each group's mean, pulled towards 0 by `damping` imagined members."""
    members = total(group, 1.0, size) + damping
    return total(group, values, size) / members.view(-1, *[1] * (values.dim() - 1))


def standardised(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / values.std(0, correction=0).clamp(min=1e-6)


def merged(
    row: Tensor, column: Tensor, values: Tensor | float = 1.0
) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct pair once, in order, with the sum of its values."""
    keys, group = _key(row, column).unique(return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, total(group, values, len(keys))


def strongest(
    row: Tensor, column: Tensor, values: Tensor, rows: int, k: int
) -> tuple[Tensor, Tensor]:
    """The columns and values of each row's k greatest entries, padded with 0."""
    kept, place = top_of_groups(row, values, k)
    where = row[kept], place
    columns = row.new_zeros(rows, k, dtype=torch.int32).index_put_(where, column[kept].int())
    return columns, values.new_zeros(rows, k).index_put_(where, values[kept])


def embed(row: Tensor, column: Tensor, values: Tensor, rows: int, dim: int, power: int) -> Tensor:
    """Unit vectors of a sparse matrix's rows, from its leading singular vectors."""
    if not len(row):
        return torch.zeros(rows, dim)
    matrix = sparse.matrix(row, column, values, (rows, int(column.max()) + 1)).to_sparse_csr()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        left, singular, _ = torch.svd_lowrank(matrix, min(dim + 8, *matrix.shape), niter=3)
    vectors = (left * singular**power)[:, :dim]
    is_described = total(row, values.abs(), rows)[:, None] > 0
    return pad(normalize(vectors * is_described), (0, dim - vectors.shape[1]))
