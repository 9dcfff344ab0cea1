"""CAML's equations: selecting reviews and concepts, rating, and writing a sentence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad

from whyrec.models import devices
from whyrec.models.base import Training, WritesSentences
from whyrec.models.caml.config import CamlConfig
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Queries, Ragged
from whyrec.models.nn.decoder import Reading
from whyrec.models.nn.histories import SummedHistories, require_corpus, word_embedding
from whyrec.models.nn.layers import FactorisationMachine, IdEmbedding, pool
from whyrec.models.nn.pointers import CoAttention, point
from whyrec.models.nn.residual_rater import ResidualRater
from whyrec.models.nn.sentence_writer import GRADES, Writer, with_grade
from whyrec.models.training.steps import Losses


class Selection(NamedTuple):
    x: Tensor
    """x_u and x_v, side by side."""
    reviews: Tensor
    """What each pointer chose, as (2, rows, pointers)."""
    concepts: Tensor


class CamlR(ResidualRater):
    """The encoder, the selector and the rating: the paper's variant that writes nothing."""

    config_type = CamlConfig
    config: CamlConfig
    reads_text = has_fixed_shapes = True

    def __init__(self, config: CamlConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim, pointers = config.dim, config.pointers
        self.word = word_embedding(catalog, dim)
        self.user = IdEmbedding(catalog.users, dim, config.user_dropout)
        self.item = IdEmbedding(catalog.items, dim)
        self.histories = SummedHistories(catalog, config.reviews)
        self.review_attention = CoAttention(dim, pointers, config.printed_pointers)
        self.concept_attention = CoAttention(dim, pointers, config.printed_pointers)
        self.aggregate = nn.Linear((1 + config.use_concepts) * pointers * dim, dim)
        self.dropout = nn.Dropout(config.dropout)
        self.fm = FactorisationMachine(4 * dim, config.fm_rank)

    def fit(self, data: Dataset, training: Training) -> None:
        self.prepare(data)
        super().fit(data, training)
        self.histories.freeze(self.word.weight)

    def prepare(self, data: Dataset) -> None:
        self.histories.remember(data)
        self.histories.bags = require_corpus(data).concepts

    def select(self, batch: Queries, own: Tensor | None = None) -> Selection:
        noisy = self.training or self.config.printed_pointers
        history = self.histories(batch, own)
        d = self.histories.encode(history, self.word.weight)
        z, place = point(self.review_attention.by_max(d, history != UNKNOWN), noisy)
        e, reviews = z @ d, history.gather(2, place)  # Eq. 5
        concepts = torch.zeros_like(reviews)
        if self.config.use_concepts:
            candidates = self.histories.bags[reviews].long()
            c = self.word(candidates)
            z, place = point(self.concept_attention.by_mean(c, candidates != UNKNOWN), noisy)
            e = torch.cat([e, pool(z, c)], -1)  # Eq. 8
            concepts = candidates.gather(3, place[..., None])[..., 0]
        user, item = self.aggregate(e.flatten(2)).relu()  # Eq. 9 and 10
        x = torch.cat([user, self.user(batch.user), item, self.item(batch.item)], 1)
        return Selection(self.dropout(x), reviews, concepts)

    def rate(self, batch: Queries) -> Tensor:
        return self.rating(batch, self.select(batch))

    def rating(self, batch: Queries, selection: Selection) -> Tensor:
        correction = self.fm(selection.x)  # Eq. 11
        return self.stars(batch, correction * (self.config.rating_weight > 0))

    def losses(self, batch: Examples) -> Losses:
        selection = self.select(batch, batch.review)
        rating = self.rating(batch, selection)
        error = self.config.rating_weight * mse_loss(rating, batch.rating) / 2  # Eq. 12
        return {"rating": error, **self.text_losses(batch, selection, rating)}  # Eq. 18

    def text_losses(self, batch: Examples, selection: Selection, rating: Tensor) -> Losses:
        return {}


class Caml(CamlR, WritesSentences):
    goal = "rouge_l"

    def __init__(self, config: CamlConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        vocabulary = catalog.vocabulary
        self.writer = Writer(config, vocabulary, 4 * config.dim + GRADES, len(vocabulary.tokens))

    def prepare(self, data: Dataset) -> None:
        super().prepare(data)
        self.writer.prepare(data.train.sentence)

    def text_losses(self, batch: Examples, selection: Selection, rating: Tensor) -> Losses:
        rows = devices.rows_to_compute(batch.sentence.lengths > 0)
        if not len(rows):
            return {}
        condition, sentences = with_grade(selection.x, rating)[rows], batch.sentence[rows]
        concepts = selection.concepts.transpose(0, 1).flatten(1)[rows]
        likelihood, relevance = self.read(condition, sentences, concepts)
        sums = {"likelihood": likelihood, "concept": self.config.concept_weight * relevance}
        sums |= self.writer.steering_losses(condition, sentences)
        return {name: total / len(batch) for name, total in sums.items()}

    def read(self, condition: Tensor, sentences: Ragged, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The sums in Eq. 17 and in Eq. 16."""
        reading = self.writer.decoder.read(condition, sentences, self.word)
        return reading.surprise, self.concept_loss(reading, concepts)

    def concept_loss(self, reading: Reading, concepts: Tensor) -> Tensor:
        """Summed over the rows, each of which has its pointers' concepts or UNKNOWN."""
        concepts = pad(concepts, (0, 0, 0, 1), value=UNKNOWN)  # the row of the padding
        is_repeat = (concepts[:, :, None] == concepts[:, None]).tril(-1).any(2)
        tau = (concepts != UNKNOWN) & ~is_repeat
        surprise = -reading.head.gather(1, concepts[reading.row]) * tau[reading.row]
        if self.config.printed_concept_loss:
            return surprise.amax(1).sum()  # Eq. 16
        owners = reading.row[:, None].expand_as(surprise)
        best = surprise.new_zeros(concepts.shape)
        return best.scatter_reduce(0, owners, surprise, "amin", include_self=False).sum()

    def sentences(self, batch: Queries, steering: Tensor | None = None) -> list[list[str]]:
        selection = self.select(batch)
        condition = with_grade(selection.x, self.rating(batch, selection))  # for Eq. 13
        return self.writer.write(self.word, condition, steering)

    @torch.inference_mode()
    def sources(self, batch: Queries, data: Dataset) -> list[dict[str, list[str]]]:
        assert data.corpus is not None
        _, reviews, concepts = self.select(batch)
        names, words = self.catalog.vocabulary.tokens.decode, data.corpus.words
        rows: list[dict[str, list[str]]] = [{} for _ in range(len(batch))]
        for side, chosen, found in zip(("user", "item"), reviews.cpu(), concepts, strict=True):
            for row, openings, numbers in zip(rows, words[chosen].tolist(), found, strict=True):
                row[f"{side}_reviews"] = [" ".join(names(each)) for each in openings if each[0]]
                row[f"{side}_concepts"] = names(numbers.tolist())
        return rows
