"""What each item's own reviews praise, as candidates for attention."""

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset
from whyrec.models.data.sparse import top_of_items

KEPT = 30
DAMPING = 10.0
"""How many average reviews each item is given beside its own."""


class ItemPraise(nn.Module):
    features: Tensor
    counts: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        shape = len(catalog.items), min(KEPT, len(catalog.features))
        self.features = nn.Buffer(torch.zeros(shape, dtype=torch.long))
        self.counts = nn.Buffer(torch.zeros(shape))

    def count(self, data: Dataset) -> None:
        self.counts, features = top_of_items(
            data, lambda reviews: reviews.praised, DAMPING, self.counts.shape[1]
        )
        self.features = features * (self.counts > 0)

    def forward(self, item: Tensor, own: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each row's features and the logarithm of their counts, without the praise in `own`."""
        features, counts = self.features[item], self.counts[item]
        if own is not None:
            least = counts[:, -1:]
            counts = counts - (features[..., None] == own[:, None]).sum(2)
            features = features.where(counts >= least, UNKNOWN)  # or the list would give it away
        return features, counts.clamp(min=1e-6).log()
