"""Sparse counting. Nothing here holds users x items, or items x items."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrec.models.nn.top_k import top_of_groups

ROWS_AT_ONCE = 1 << 14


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
        pairs = key(left, right)
        keys, times = _distinct(pairs)
        sums = (total(torch.searchsorted(keys, pairs), each, len(keys)) for each in values)
        self.keep(keys=keys, sums=torch.stack([times, *sums]))

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return looked_up(self.keys, self.sums, key(left, right))


def key(left: Tensor, right: Tensor) -> Tensor:
    return (left.long() << 32) + right


def looked_up(keys: Tensor, values: Tensor, wanted: Tensor) -> Tensor:
    """The last axis of `values` goes with the ascending `keys`. A key that they lack has 0."""
    if not len(keys):
        return values.new_zeros(*values.shape[:-1], *wanted.shape)
    place = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return values[..., place] * (keys[place] == wanted)


def total(group: Tensor, values: Tensor | float, size: int) -> Tensor:
    """The sum of each group's values, which may be rows."""
    values = (
        values if isinstance(values, Tensor) else torch.full_like(group, values, dtype=torch.float)
    )
    return values.new_zeros(size, *values.shape[1:]).index_add_(0, group, values)


def gathered(
    group: Tensor, table: Tensor, rows: Tensor, size: int, weights: Tensor | None = None
) -> Tensor:
    """`total` of weighted `table[rows]`, which is never held whole."""
    sums = table.new_zeros(size, table.shape[1])
    for start in range(0, len(group), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        values = table.index_select(0, rows[part])
        sums.index_add_(0, group[part], values if weights is None else values * weights[part, None])
    return sums


def mean(group: Tensor, values: Tensor, size: int, damping: float) -> Tensor:
    """Each group's mean, pulled towards 0 by `damping` imagined members."""
    members = total(group, 1.0, size) + damping
    return total(group, values, size) / members.view(-1, *[1] * (values.dim() - 1))


def standardised(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / values.std(0, correction=0).clamp(min=1e-6)


def merged(row: Tensor, column: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct pair once, in order, with the sum of its values."""
    keys, group = key(row, column).unique(return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, total(group, values, len(keys))


def counted(pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct pair of these keys once, in order, with its number."""
    keys, times = _distinct(pairs)
    return keys >> 32, keys & 0xFFFFFFFF, times


def _distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """numpy sorts ten times as fast."""
    distinct, times = np.unique(keys.numpy(), return_counts=True)
    return torch.from_numpy(distinct), torch.from_numpy(times).float()


def strongest(
    row: Tensor, column: Tensor, values: Tensor, rows: int, k: int
) -> tuple[Tensor, Tensor]:
    """The columns and values of each row's k greatest entries, padded with 0."""
    kept, place = top_of_groups(row, values, k)
    where = row[kept], place
    columns = row.new_zeros(rows, k, dtype=torch.int32).index_put_(where, column[kept].int())
    return columns, values.new_zeros(rows, k).index_put_(where, values[kept])
