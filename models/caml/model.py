"""CAML's equations: selecting reviews and concepts, rating, and writing a sentence."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize, pad

from whyrec.models import devices
from whyrec.models.base import Steering, Training, WritesSentences
from whyrec.models.caml.config import CamlConfig
from whyrec.models.caml.topics import Slotted, Topics, slotted
from whyrec.models.data.dataset import UNKNOWN, Catalog, Dataset, Examples, Queries, Ragged
from whyrec.models.data.tokens import FIRST_CONCEPT
from whyrec.models.nn.chance import draws
from whyrec.models.nn.decoder import Reading
from whyrec.models.nn.histories import SummedHistories, require_corpus, start_from, word_embedding
from whyrec.models.nn.layers import FactorisationMachine, IdEmbedding, pool
from whyrec.models.nn.pointers import CoAttention, point
from whyrec.models.nn.residual_rater import ResidualRater
from whyrec.models.nn.sentence_writer import GRADES, gru_writer, with_grade
from whyrec.models.training.steps import Losses

MATCH_SCALE = 5.0
"""Adam moves each weight alike at a step, and these two have far to go."""


class Selection(NamedTuple):
    x: Tensor
    """x_u and x_v, side by side."""
    reviews: Tensor
    """What each pointer chose, as (2, rows, pointers)."""
    concepts: Tensor
    uses: Tensor
    """How many reviews of each side's history hold each concept."""


class CamlR(ResidualRater):
    """The encoder, the selector and the rating: the paper's variant that writes nothing."""

    config_type = CamlConfig
    config: CamlConfig
    reads_text = reads_word_vectors = has_fixed_shapes = True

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
        has_match = config.use_concepts and config.match_concepts
        self.match = nn.Parameter(torch.zeros(2)) if has_match else None

    def fit(self, data: Dataset, training: Training) -> None:
        super().fit(self.prepare(data), training)
        self.histories.freeze(self.word.weight)

    def prepare(self, data: Dataset) -> Dataset:
        if self.config.pretrained and data.word_vectors is not None:
            start_from(self.word, data.word_vectors)
        self.histories.remember(data)
        self.histories.bags = require_corpus(data).concepts
        return data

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
            with devices.low_precision(c.device, self.training):
                scores = self.concept_attention.by_mean(c, candidates != UNKNOWN)
            z, place = point(scores.to(c), noisy)
            e = torch.cat([e, pool(z, c)], -1)  # Eq. 8
            concepts = candidates.gather(3, place[..., None])[..., 0]
        user, item = self.aggregate(e.flatten(2)).relu()  # Eq. 9 and 10
        x = torch.cat([user, self.user(batch.user), item, self.item(batch.item)], 1)
        return Selection(self.dropout(x), reviews, concepts, self.uses(history))

    def uses(self, history: Tensor) -> Tensor:
        held = self.histories.bags[history].flatten(2).long()
        size = FIRST_CONCEPT + self.catalog.vocabulary.concepts
        blank = self.word.weight.new_zeros(*held.shape[:2], size)
        return blank.scatter_add_(2, held, (held != UNKNOWN).to(blank))

    def matched(self, uses: Tensor) -> Tensor | float:
        """Stars for the overlap of the two sides' concepts, which pointers are slow to learn."""
        if self.match is None:
            return 0.0
        user, item = normalize(uses, dim=2).unbind()
        return (
            MATCH_SCALE
            * ((user * item).sum(1) * self.match[0] + self.match[1])
            * uses.any(2).all(0)
        )

    def rate(self, batch: Queries) -> Tensor:
        return self.rating(batch, self.select(batch))

    def rating(self, batch: Queries, selection: Selection) -> Tensor:
        correction = self.fm(selection.x) + self.matched(selection.uses)  # Eq. 11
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
        has_topics = config.use_concepts and config.use_topics
        self.topics = Topics(catalog, config.dim, 4 * config.dim) if has_topics else None
        condition = (4 + has_topics) * config.dim + GRADES
        self.writer = gru_writer(config, catalog, condition, len(vocabulary.tokens))

    def prepare(self, data: Dataset) -> Dataset:
        super().prepare(data)
        self.writer.prepare(data.train)
        if not self.topics:
            return data
        self.topics.count(data)
        train, validation = (slotted(each, self.catalog) for each in (data.train, data.validation))
        return replace(data, train=train, validation=validation)

    def text_losses(self, batch: Examples, selection: Selection, rating: Tensor) -> Losses:
        rows = devices.rows_to_compute(batch.sentence.lengths > 0)
        if not len(rows):
            return {}
        topic = batch.topic if isinstance(batch, Slotted) else None
        condition, sentences = self.condition(selection, rating, topic)[rows], batch.sentence[rows]
        concepts = selection.concepts.transpose(0, 1).flatten(1)[rows]
        likelihood, relevance = self.read(condition, sentences, concepts)
        sums = {"likelihood": likelihood, "concept": self.config.concept_weight * relevance}
        sums |= self.writer.steering_losses(condition, sentences)
        if self.topics and isinstance(batch, Slotted):
            sums["topic"] = self.topics.loss(batch, selection.x, selection.uses[0], self.word)
        return {name: total / len(batch) for name, total in sums.items()}

    def condition(self, selection: Selection, rating: Tensor, topic: Tensor | None) -> Tensor:
        """For Eq. 13."""
        about = [self.topics.vectors(topic, self.word)] if self.topics and topic is not None else []
        return with_grade(torch.cat([selection.x, *about], 1), rating)

    def topic(self, batch: Queries, selection: Selection, steering: Steering | None) -> Tensor:
        """One more pointer. Its Gumbel noise is fixed by the user and the item."""
        assert self.topics
        phrases, merits = self.topics.offer(batch.item, self.config.rarity)
        if steering is not None:
            phrases, merits = steering.topics.to(phrases), steering.merits.to(merits)
        scores = merits + self.topics(phrases, selection.x, selection.uses[0], self.word)
        chance = draws([batch.user[:, None] << 24, batch.item[:, None], phrases.sum(2)])
        chosen = (scores - self.config.variety * (1e-9 - chance.log()).log()).argmax(1)
        return phrases[torch.arange(len(batch)), chosen]

    def read(self, condition: Tensor, sentences: Ragged, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The sums in Eq. 17 and in Eq. 16."""
        reading = self.writer.decoder.read(condition, sentences, self.word, concepts)
        return reading.surprise, self.concept_loss(reading, concepts)

    def concept_loss(self, reading: Reading, concepts: Tensor) -> Tensor:
        """Summed over the rows, each of which has its pointers' concepts or UNKNOWN."""
        concepts = pad(concepts, (0, 0, 0, 1), value=UNKNOWN)  # the row of the padding
        is_repeat = (concepts[:, :, None] == concepts[:, None]).tril(-1).any(2)
        tau = (concepts != UNKNOWN) & ~is_repeat
        surprise = -reading.watched * tau[reading.row]
        if self.config.printed_concept_loss:
            return surprise.amax(1).sum()  # Eq. 16
        owners = reading.row[:, None].expand_as(surprise)
        best = surprise.new_zeros(concepts.shape)
        return best.scatter_reduce(0, owners, surprise, "amin", include_self=False).sum()

    def sentences(self, batch: Queries, steering: Steering | None = None) -> list[list[str]]:
        selection = self.select(batch)
        topic = self.topic(batch, selection, steering) if self.topics else None
        if self.topics and topic is not None and steering is not None:
            favour = self.topics.narrowed(steering.tokens.to(selection.x), topic)
            steering = steering._replace(tokens=favour)
        condition = self.condition(selection, self.rating(batch, selection), topic)
        return self.writer.write(self.word, condition, batch.user, steering, topic)

    @torch.inference_mode()
    def sources(self, batch: Queries, data: Dataset) -> list[dict[str, list[str]]]:
        assert data.corpus is not None
        _, reviews, concepts, _ = self.select(batch)
        names, words = self.catalog.vocabulary.tokens.decode, data.corpus.words
        rows: list[dict[str, list[str]]] = [{} for _ in range(len(batch))]
        for side, chosen, found in zip(("user", "item"), reviews.cpu(), concepts, strict=True):
            for row, openings, numbers in zip(rows, words[chosen].tolist(), found, strict=True):
                row[f"{side}_reviews"] = [" ".join(names(each)) for each in openings if each[0]]
                row[f"{side}_concepts"] = names(numbers.tolist())
        return rows
