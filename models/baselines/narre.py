"""NARRE: attentional rating regression with review-level explanations (Chen et al., 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, max_pool2d, mse_loss, pad

from whyrec.models.base import INFERENCE_BATCH, Training
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Ids, Queries
from whyrec.models.nn.histories import Histories, word_embedding
from whyrec.models.nn.layers import IdEmbedding, pool
from whyrec.models.nn.pointers import NEVER
from whyrec.models.nn.residual_rater import ResidualConfig, ResidualRater
from whyrec.models.nn.sentence_picker import PicksByItem, require_sentences
from whyrec.models.training.steps import Losses

WIDTH = 3


@dataclass(frozen=True)
class NarreConfig(ResidualConfig):
    learning_rate: float = 2e-3
    batch_size: int = 512
    weight_decay: float = 1e-4
    dim: int = 32
    word_dim: int = 32
    filters: int = 32
    reviews: int = 8
    dropout: float = 0.5

    PAPER: ClassVar[dict[str, Any]] = {
        "batch_size": 100,
        "biases": False,
        "word_dim": 300,
        "filters": 100,
        "reviews": 20,
    }
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (5e-4, 1e-2),
        "weight_decay": (1e-6, 1e-2),
        "dropout": [0.1, 0.3, 0.5],
        "dim": [8, 16, 32],
    }


class TextCnn(nn.Conv1d):
    """A convolution over word embeddings, max-pooled, then a ReLU.

    Each distinct word is multiplied by the filters once, so that a window is a sum of look-ups.
    Only each filter's best window is differentiated: the others have no gradient.
    """

    def __init__(self, word_dim: int, filters: int) -> None:
        super().__init__(word_dim, filters, WIDTH, padding=WIDTH // 2)

    def read(self, tokens: Tensor, word: nn.Embedding) -> Tensor:
        """From (reviews, length) to (reviews, filters)."""
        tokens = pad(tokens, (WIDTH // 2, WIDTH // 2)).long()
        is_used = tokens.flatten().bincount() > 0
        products = torch.einsum("td,fdw->twf", word(is_used.nonzero()[:, 0]), self.weight)
        products = products.flatten(0, 1)
        offsets = torch.arange(WIDTH, device=tokens.device)
        windows = WIDTH * (is_used.cumsum(0) - 1)[tokens].unfold(1, WIDTH, 1) + offsets

        sums = embedding_bag(windows.flatten(0, 1), products.detach(), mode="sum")
        sums = sums.view(len(tokens), 1, windows.shape[1], -1).permute(0, 3, 1, 2)
        _, places = max_pool2d(sums, sums.shape[2:], return_indices=True)
        best = windows.transpose(1, 2).gather(2, places[:, None, :, 0, 0].expand(-1, WIDTH, -1))
        peaks = products.gather(0, best.flatten(0, 1)).view_as(best).sum(1)
        assert self.bias is not None
        return (peaks + self.bias).relu()


class Tower(nn.Module):
    """Sums up a user's or an item's reviews, each weighed by its text and its other party."""

    def __init__(self, config: NarreConfig, owners: Ids, parties: Ids) -> None:
        super().__init__()
        self.cnn = TextCnn(config.word_dim, config.filters)
        self.party = IdEmbedding(parties, config.dim)
        self.attention = nn.Sequential(
            nn.Linear(config.filters + config.dim, config.dim), nn.ReLU(), nn.Linear(config.dim, 1)
        )
        self.output = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.filters, config.dim)
        )
        self.summaries = nn.Buffer(torch.zeros(len(owners), config.dim))
        self.party_of: Tensor
        self.register_buffer("party_of", None, persistent=False)

    def remember(self, reviews: Tensor, parties: Tensor) -> None:
        """Copies share a row of the corpus, which takes the party of one of them."""
        unknown = reviews.new_zeros(int(reviews.max()) + 1)
        self.party_of = unknown.scatter_reduce(0, reviews, parties, "amax")
        self.party.clear_all_but(parties)

    def read(self, reviews: Tensor, words: Tensor, word: nn.Embedding) -> tuple[Tensor, Tensor]:
        """The features of each review, and its usefulness. A repeated one is read once."""
        distinct, places = reviews.unique(return_inverse=True)
        features = self.cnn.read(words[distinct], word)
        usefulness = self.attention(torch.cat([features, self.party(self.party_of[distinct])], 1))
        usefulness = embedding(places, usefulness)[..., 0].masked_fill(reviews == UNKNOWN, NEVER)
        return embedding(places, features), usefulness

    def forward(self, history: Tensor, words: Tensor, word: nn.Embedding) -> Tensor:
        features, usefulness = self.read(history, words, word)
        summary: Tensor = self.output(pool(usefulness.softmax(1) * (history != UNKNOWN), features))
        return summary


class Narre(ResidualRater, PicksByItem):
    config_type = NarreConfig
    config: NarreConfig
    reads_text = True

    def __init__(self, config: NarreConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.word = word_embedding(catalog, config.word_dim)
        self.histories = Histories(catalog, config.reviews)
        self.user = IdEmbedding(catalog.users, config.dim)
        self.item = IdEmbedding(catalog.items, config.dim)
        self.user_tower = Tower(config, catalog.users, catalog.items)
        self.item_tower = Tower(config, catalog.items, catalog.users)
        self.output = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(config.dim, 1))

    def fit(self, data: Dataset, training: Training) -> None:
        self.histories.remember(data)
        sources = require_sentences(data).review
        reviews = torch.cat([data.train.review, data.anonymous.review])
        self.user_tower.remember(data.train.review, data.train.item)
        self.item_tower.remember(reviews, torch.cat([data.train.user, data.anonymous.user]))
        super().fit(data, training)
        self.eval()._freeze(data, sources)

    def rate(self, batch: Queries, own: Tensor | None = None) -> Tensor:
        if (words := self.histories.words) is None:
            x, y = self.user_tower.summaries[batch.user], self.item_tower.summaries[batch.item]
        else:
            of_user, of_item = self.histories(batch, own)
            x = self.user_tower(of_user, words, self.word)
            y = self.item_tower(of_item, words, self.word)
        h = (self.user(batch.user) + x) * (self.item(batch.item) + y)
        return self.stars(batch, self.output(h)[:, 0])

    def losses(self, batch: Examples) -> Losses:
        return {"rating": mse_loss(self.rate(batch, batch.review), batch.rating)}

    @torch.no_grad()
    def _freeze(self, data: Dataset, sources: Tensor) -> None:
        """Attention ignores who asks, so summaries and picks can take the place of the words."""
        histories, words = self.histories, self.histories.words
        assert words is not None
        for tower, table in (self.user_tower, histories.users), (self.item_tower, histories.items):
            parts = table[:, : histories.length].long().split(INFERENCE_BATCH)
            tower.summaries.copy_(torch.cat([tower(part, words, self.word) for part in parts]))
        parts = sources.to(words.device).split(8 * INFERENCE_BATCH)
        usefulness = [self.item_tower.read(part, words, self.word)[1] for part in parts]
        self.note_picks(data, torch.cat(usefulness))
        histories.words = None
