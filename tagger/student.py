"""Distils the teacher into the small tagger that ships."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tagger.examples import Example
from tagger.optimise import optimise
from tagger.teacher import FLOOR, WIDTH, Teacher, read, relate
from whyrec.jobs.text.lexicon import ENDING, Lexicon
from whyrec.jobs.text.weights import Weights
from whyrec.models.tagger import Tagger

MIN_COUNT = 5
FREE_VECTORS = 8000  # Rarer words get their vector from the teacher's alone.
BATCH_WORDS = 1500
ALONE = 0.3  # The share of passages whose sentences are shown without their neighbours.


class Lesson(NamedTuple):
    """A passage's sentences, and the teacher's states of all their words."""

    sentences: list[list[str]]
    states: Tensor


def choose_lexicon(words: Iterable[str], teacher: Teacher) -> Lexicon:
    """The corpora's words by frequency, then the teacher's other English words and endings."""
    frequent = [word for word, count in Counter(words).most_common() if count >= MIN_COUNT]
    vocabulary = teacher.tokenizer.get_vocab()
    pieces = [piece for piece in sorted(vocabulary, key=vocabulary.get) if piece.isascii()]
    stems = [piece for piece in pieces if piece.isalnum()]
    endings = [piece for piece in pieces if piece.startswith(ENDING) and len(piece) <= 6]
    return Lexicon(list(dict.fromkeys(["", *frequent, *stems, *endings])))


def describe(lexicon: Lexicon, teacher: Teacher) -> Tensor:
    """What the teacher knows of each entry: its input vector, and its state when read alone."""
    entries, vocabulary = list(lexicon.entries), teacher.tokenizer.get_vocab()
    table = teacher.encoder.embeddings.word_embeddings.weight.float()
    pieces = [[vocabulary[e]] if e in vocabulary else teacher.pieces(e) for e in entries]
    inputs = torch.stack([table[ids].mean(0) for ids in pieces])
    alone = [Example("products", [entry.removeprefix(ENDING)], set(), {}) for entry in entries]
    inputs = functional.layer_norm(inputs - inputs.mean(0), inputs.shape[1:])
    states = torch.cat(read(teacher, alone)).float()
    return torch.cat([inputs, (states - states.mean(0)) / states.std()], 1)


class Student(nn.Module):
    """The tagger, with word vectors that are a learnt function of the teacher's."""

    def __init__(self, lexicon: Lexicon, descriptions: Tensor, teacher: Teacher) -> None:
        super().__init__()
        self.lexicon, self.descriptions = lexicon, descriptions
        self.judge = teacher.head.requires_grad_(False)
        self.project = nn.Sequential(
            nn.Linear(descriptions.shape[1], 3 * WIDTH), nn.GELU(), nn.Linear(3 * WIDTH, WIDTH)
        )
        self.free = nn.Parameter(torch.zeros(FREE_VECTORS, WIDTH))
        self.tagger = Tagger(WIDTH)
        self.imitate = nn.Linear(WIDTH, WIDTH)

    def vectors(self, entries: Tensor) -> Tensor:
        free = functional.embedding(entries.clamp(max=FREE_VECTORS - 1), self.free)
        projected: Tensor = self.project(self.descriptions[entries]).float()
        return (projected + free * (entries < FREE_VECTORS)[:, None]) * (entries > 0)[:, None]

    def loss(self, batch: Sequence[Lesson]) -> Tensor:
        entries, sentence, passage = self.lexicon.lay_out([lesson.sentences for lesson in batch])
        distinct, index = entries.unique(return_inverse=True)
        padded = functional.pad(distinct, (0, -len(distinct) % 128))  # Fewer kernels to compile.
        with torch.autocast("cpu", torch.bfloat16):
            vectors = functional.embedding(index, self.vectors(padded)).sum(1)
            states = self.tagger.encoder(vectors, sentence, passage).float()
        words = (sentence >= 0).nonzero()[:, 0]
        target = torch.cat([lesson.states for lesson in batch]).float()
        return self._disagreement(states.index_select(0, words), target, sentence[words])

    def _disagreement(self, states: Tensor, target: Tensor, sentence: Tensor) -> Tensor:
        """Cross-entropy with each of the teacher's verdicts, and the distance to its states."""
        head, judge = self.tagger.head, self.judge
        starts = judge.starts(target).sigmoid()
        first, kind = (starts > FLOOR).nonzero(as_tuple=True)
        lengths = judge.lengths(target, sentence, first, kind).exp() * starts[first, kind, None]
        spans, log_chance = judge.propose(target, sentence, FLOOR)
        relations = judge.relate(target, sentence, spans, log_chance)[1].softmax(-1)
        verdicts = (
            functional.binary_cross_entropy_with_logits(
                head.starts(states), starts, reduction="sum"
            )
            - (lengths * head.lengths(states, sentence, first, kind)).sum()
            - (relations * relate(head, states, sentence, spans)[1].log_softmax(-1)).sum()
        )
        return verdicts / len(states) + 0.3 * functional.mse_loss(self.imitate(states), target)

    @torch.no_grad()
    def weights(self, threshold: float) -> Weights:
        vectors = self.vectors(torch.arange(len(self.descriptions)))
        return Weights(self.lexicon, vectors, self.tagger.eval(), threshold)


def distil(student: Student, lessons: Sequence[Lesson], epochs: int, rng: random.Random) -> None:
    batches = [batch for _ in range(epochs) for batch in _batches(lessons, rng)]
    learnt = [parameter for parameter in student.parameters() if parameter.requires_grad]
    optimise(
        [{"params": learnt, "lr": 2e-3, "weight_decay": 0.02}],
        batches,
        lambda batch: student.loss(
            [part for lesson, alone in batch for part in _shown(lesson, alone)]
        ),
    )


def _batches(lessons: Sequence[Lesson], rng: random.Random) -> Iterator[list[tuple[Lesson, bool]]]:
    batch, size = [], 0
    for lesson in rng.sample(lessons, len(lessons)):
        batch.append((lesson, rng.random() < ALONE))
        size += len(lesson.states)
        if size >= BATCH_WORDS:
            yield batch
            batch, size = [], 0


def _shown(lesson: Lesson, alone: bool) -> list[Lesson]:
    if not alone:
        return [lesson]
    parts = lesson.states.split(list(map(len, lesson.sentences)))
    return [Lesson([words], states) for words, states in zip(lesson.sentences, parts, strict=True)]
