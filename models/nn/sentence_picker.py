"""What the models that pick sentences share: each item's candidates, and the best of them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from whyrec.errors import WhyrecError
from whyrec.models.base import PicksSentences
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Queries, Sentences

PICKS = 5
"""More than one, since serving drops a sentence that is gone or that the evidence denies."""


def require_sentences(data: Dataset) -> Sentences:
    assert data.sentences is not None
    if not data.catalog.sentences.names:
        raise WhyrecError("This model picks from opinions, and no training review has any.")
    return data.sentences


def count_by_item(data: Dataset) -> Tensor:
    return require_sentences(data).item[1:].bincount(minlength=len(data.catalog.items))


def candidates(counts: Tensor, items: Tensor | slice) -> Tensor:
    """A row of sentences for each of the items, padded with UNKNOWN."""
    steps = torch.arange(max(int(counts.max()), 1), device=counts.device)
    firsts = 1 + counts.cumsum(0) - counts
    return (firsts[items, None] + steps) * (steps < counts[items, None])


def best(sentences: Tensor, scores: Tensor) -> Tensor:
    """Each row's PICKS highest scorers. Of two that tie, the earlier in the row comes first."""
    scores = scores.masked_fill(sentences == UNKNOWN, -torch.inf)
    order = scores.argsort(dim=1, descending=True, stable=True)
    return pad(sentences.gather(1, order), (0, PICKS))[:, :PICKS]


class PicksByItem(PicksSentences):
    """Picks the same for every user, so fitting ends by noting each item's picks."""

    def __init__(self, config: object, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.picked = nn.Buffer(torch.zeros(len(catalog.items), PICKS, dtype=torch.long))

    def note_picks(self, data: Dataset, scores: Tensor) -> None:
        """`scores` has an entry for each of the catalog's sentences."""
        sentences = candidates(count_by_item(data), slice(None))
        self.picked.copy_(best(sentences, scores.cpu()[sentences]))

    def pick(self, batch: Queries) -> Tensor:
        return self.picked[batch.item]
