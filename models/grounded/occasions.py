"""How well an item suits the occasion of a request, such as a business trip."""

import torch
from torch import Tensor

from whyrec.models.data.dataset import Catalog
from whyrec.models.grounded.reviews import Contexts, Reviews
from whyrec.models.grounded.tallies import Counted, Sums, counted, gathered, key, total


class OccasionSignals(Counted):
    occasion_share: Tensor
    occasion_text: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self.contexts, self.occasions = Contexts(catalog), Sums()

    def count(self, reviews: Reviews, surprise: Tensor, text: Tensor) -> None:
        """`surprise` is how much better each review is than its item's others."""
        occasions, size = self.contexts.occasions(reviews.context), self.contexts.size
        review, column = occasions.nonzero(as_tuple=True)
        occasion, item = occasions[review, column], reviews.item[review]
        self.occasions.count(item, occasion, surprise[review])
        seen, which, times = counted(key(occasion, item))
        share = total(occasion, 1 / len(reviews), size)
        usual = total(reviews.item, 1 / len(reviews), len(text)) @ text
        own = gathered(seen, text - usual, which, size, times)
        self.keep(occasion_share=share, occasion_text=own / (len(reviews) * share[:, None] + 20))

    def suitability(
        self, context: Tensor, items: Tensor, reviews: Tensor, text: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """How much more each item is chosen on this occasion, is liked on it, and reads like it."""
        occasions = self.contexts.occasions(context)
        if not occasions.any():
            return (torch.zeros_like(reviews),) * 3
        times, surprise = self.occasions(items[..., None], occasions[:, None])
        expected = reviews[..., None] * self.occasion_share[occasions][:, None]
        lift = ((times + 3) / (expected + 3)).log().sum(2)
        match = text[items] @ self.occasion_text[occasions].sum(1)[..., None]
        return lift, (surprise / (times + 5)).sum(2), match[..., 0]
