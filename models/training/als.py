"""The solver that factor models share: least squares for all rows at once, over sparse cells."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor

from whyrec.models.data.sparse import with_values

STEPS = 2
"""Each sweep starts from the last one's answer, so an exact solve would be wasted."""


class Cells:
    """The observed cells of a matrix, in CSR form. A cell that is observed twice counts twice."""

    def __init__(self, counts: Tensor, totals: Tensor) -> None:
        self.counts, self.totals = counts, totals

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Self:
        cells, cell = (rows * shape[1] + columns).unique(return_inverse=True)
        starts = torch.searchsorted(cells, torch.arange(shape[0] + 1) * shape[1])
        indices = starts.int(), (cells % shape[1]).int()
        totals = torch.sparse_csr_tensor(
            *indices, cell.bincount(values), shape, check_invariants=False
        )
        return cls(with_values(totals, cell.bincount().float()), totals)

    def solve(
        self, start: Tensor, fixed: Tensor, penalty: Tensor | float, pull: Tensor | float
    ) -> Tensor:
        """Moves each row x towards the least Σ (value - x·fixed)² + x'(penalty)x - 2 x·pull."""
        products = with_values(self.counts, torch.zeros_like(self.counts.values()))

        def curvature(x: Tensor) -> Tensor:
            torch.sparse.sampled_addmm(products, x, fixed.T, beta=0, out=products)
            products.values().mul_(self.counts.values())
            penalised = x @ penalty if isinstance(penalty, Tensor) else x * penalty
            return penalised.addmm_(products, fixed)

        return conjugate_gradients(curvature, self.totals @ fixed + pull, start)


def conjugate_gradients(
    curvature: Callable[[Tensor], Tensor], target: Tensor, start: Tensor, dim: int = 1
) -> Tensor:
    """A few steps towards curvature(x) = target. Each vector along `dim` is a system of its own."""

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(dim, keepdim=True).add_(1e-20)  # a solved system would give 0 / 0

    x, residual = start.clone(), target - curvature(start)
    direction, size = residual.clone(), dot(residual, residual)
    for _ in range(STEPS):
        bent = curvature(direction)
        step = size / dot(direction, bent)
        x.addcmul_(step, direction)
        residual.addcmul_(step, bent, value=-1)
        size, last = dot(residual, residual), size
        direction = residual.addcmul(size / last, direction)
    return x
