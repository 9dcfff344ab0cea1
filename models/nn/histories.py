"""Each user's and item's latest training reviews, as indices into one shared array."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from whyrec.errors import WhyrecError
from whyrec.models import devices
from whyrec.models.data.dataset import UNKNOWN, Catalog, Corpus, Dataset, Queries
from whyrec.models.nn.top_k import places_within


def require_corpus(data: Dataset) -> Corpus:
    assert data.corpus is not None
    if not data.train.sentence.lengths.any():
        raise WhyrecError("This model learns from reviews' text, and no training review has any.")
    return data.corpus


def word_embedding(catalog: Catalog, dim: int) -> nn.Embedding:
    word = nn.Embedding(len(catalog.vocabulary.tokens), dim, padding_idx=UNKNOWN)
    word.weight.data *= 0.1
    return word


@torch.no_grad()
def start_from(word: nn.Embedding, vectors: Tensor) -> None:
    """Take the main directions of pretrained `vectors`, for the tokens that have one."""
    is_known = vectors.any(1)
    centred = vectors[is_known] - vectors[is_known].mean(0)
    directions = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -word.embedding_dim :]
    word.weight[is_known, : directions.shape[1]] = normalize(centred @ directions)


class Histories(nn.Module):
    """Holds the reviews' words only while it trains: a saved model has no quotes."""

    def __init__(self, catalog: Catalog, length: int) -> None:
        super().__init__()
        self.length = length
        # One more than is shown, to stand in for an example's own review.
        self.users = nn.Buffer(torch.zeros(len(catalog.users), length + 1, dtype=torch.int32))
        self.items = nn.Buffer(torch.zeros(len(catalog.items), length + 1, dtype=torch.int32))
        self.words: Tensor | None
        self.register_buffer("words", None, persistent=False)

    def remember(self, data: Dataset) -> None:
        self.words = require_corpus(data).words
        items = torch.cat([data.train.item, data.anonymous.item])
        reviews = torch.cat([data.train.review, data.anonymous.review])
        _fill(self.users, data.train.user, data.train.review)
        _fill(self.items, items, reviews)

    def forward(self, batch: Queries, own: Tensor | None = None) -> Tensor:
        """The user's and the item's reviews, (2, rows, length), without each row's `own`."""
        reviews = torch.stack([self.users[batch.user], self.items[batch.item]]).long()
        if own is not None:
            reviews = reviews.gather(
                2, (reviews == own[:, None]).byte().argsort(dim=2, stable=True)
            )
            reviews = reviews.masked_fill(reviews == own[:, None], UNKNOWN)
        return reviews[..., : self.length]


class SummedHistories(Histories):
    """For pointers: each review is the sum of its words' embeddings, and a bag of tokens."""

    def __init__(self, catalog: Catalog, length: int) -> None:
        super().__init__(catalog, length)
        self.bags: Tensor = nn.Buffer(torch.zeros(1, 1, dtype=torch.int32))
        self.sums: Tensor = nn.Buffer(torch.zeros(0))
        self.register_load_state_dict_pre_hook(_take_stored_sizes)  # type: ignore[no-untyped-call]

    def freeze(self, embeddings: Tensor) -> None:
        """Replace the words by their sums, once the embeddings are final."""
        everything = torch.arange(len(self.bags), device=embeddings.device)
        self.sums, self.words = self.encode(everything, embeddings.detach()), None

    def encode(self, reviews: Tensor, embeddings: Tensor) -> Tensor:
        if self.words is None:
            return self.sums[reviews]
        add_up = partial(embedding_bag, weight=embeddings, mode="sum", padding_idx=UNKNOWN)
        if devices.fixes_shapes(reviews.device):
            return add_up(self.words[reviews.flatten()]).view(*reviews.shape, -1)
        distinct, places = reviews.unique(return_inverse=True)
        return nn.functional.embedding(places, add_up(self.words[distinct]))


def _fill(table: Tensor, owners: Tensor, reviews: Tensor) -> None:
    """Give each owner its lowest-numbered, that is latest, distinct reviews."""
    base = int(reviews.max()) + 1
    pairs = (owners * base + reviews)[reviews != UNKNOWN].unique()
    owner, review = pairs // base, pairs % base
    place = places_within(owner)
    fits = place < table.shape[1]
    table[owner[fits], place[fits]] = review[fits].int()


def _take_stored_sizes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in ("bags", "sums"):
        setattr(module, name, torch.empty_like(state[prefix + name]))
