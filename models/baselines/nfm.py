"""NFM: a network over a factorisation machine's pooled pairs (He and Chua, 2017)."""

from torch import Tensor, nn

from whyrec.models.data.dataset import Catalog
from whyrec.models.nn.factorisation_machine import FieldConfig, FieldModel


class Nfm(FieldModel):
    def __init__(self, config: FieldConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim = config.dim
        self.layers = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, 1)
        )

    def interact(self, vectors: Tensor) -> Tensor:
        pairs = (vectors.sum(1).square() - vectors.square().sum(1)) / 2  # Bi-Interaction pooling
        rating: Tensor = self.layers(pairs)
        # Its authors start from a trained FM. Without this path, small data never gets going.
        return pairs.sum(1) + rating[:, 0]
