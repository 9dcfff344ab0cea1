"""AFM: a factorisation machine that weighs each pair by attention (Xiao et al., 2017)."""

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import Catalog
from whyrec.models.nn.factorisation_machine import FieldConfig, FieldModel
from whyrec.models.nn.layers import pool


class Afm(FieldModel):
    def __init__(self, config: FieldConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        fields, dim = 2 + len(catalog.contexts), config.dim
        self.pairs = nn.Buffer(torch.triu_indices(fields, fields, 1), persistent=False)
        self.attention = nn.Sequential(
            nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, 1, bias=False)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(dim, 1)
        # It starts as a plain FM, whose pairs are summed where attention averages them.
        nn.init.constant_(self.output.weight, self.pairs.shape[1])
        nn.init.zeros_(self.output.bias)

    def interact(self, vectors: Tensor) -> Tensor:
        first, second = (vectors.index_select(1, side) for side in self.pairs)
        products = first * second
        a = self.attention(products)[..., 0].softmax(1)
        rating: Tensor = self.output(self.dropout(pool(a, products)))
        return rating[:, 0]
