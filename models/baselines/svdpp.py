"""SVD++: a user is also the sum of the items that they rated (Koren, 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from whyrec.models.data.dataset import Dataset
from whyrec.models.data.sparse import with_values
from whyrec.models.nn.factor_model import FactorConfig, FactorModel
from whyrec.models.training.als import Cells, conjugate_gradients


@dataclass(frozen=True)
class SvdPlusPlusConfig(FactorConfig):
    implicit_penalty: float = 1.0
    """The penalty of the implicit vectors y, as a multiple of `penalty`."""

    PAPER: ClassVar[dict[str, Any]] = {"dim": 50}
    SPACE: ClassVar[dict[str, Any]] = FactorConfig.SPACE | {"implicit_penalty": (0.1, 30.0)}


class SvdPlusPlus(FactorModel):
    """`user` holds the whole of z = p + Ny, where N is 1/√|N(u)| for each item that u rated.

    The penalty of p then pulls z towards Ny, and y is a ridge regression of z on N.
    """

    config_type = SvdPlusPlusConfig
    config: SvdPlusPlusConfig

    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        rated = by_user.counts.crow_indices().diff()
        n = with_values(by_user.counts, rated.rsqrt().repeat_interleave(rated))
        transposed = with_values(by_item.counts, rated.rsqrt()[by_item.counts.col_indices()])
        y, penalty = torch.zeros_like(self.item), self.config.implicit_penalty
        while True:
            self.user = self.ridge(by_user, self.user, self.item, n @ y)
            self.item = self.ridge(by_item, self.item, self.user, self.prior)
            yield
            y = conjugate_gradients(
                lambda x: transposed @ (n @ x) + penalty * x, transposed @ self.user, y, dim=0
            )
