"""Distils the teacher into the small tagger that ships."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tagger.examples import Example
from tagger.loss import FLOOR, relate
from tagger.optimise import optimise
from tagger.teacher import STATE, Teacher, read
from whyrec.jobs.text.lexicon import ENDING, Layout, Lexicon
from whyrec.jobs.text.tagger_file import Weights, with_meanings
from whyrec.models.tagger import Head, Spans, Tagger

WIDTH = 96
IMITATION = 0.3
MIN_COUNT = 5
FREE_VECTORS = 8000  # Rarer words get their vector from the teacher's alone.
BATCH_WORDS = 1500
UNPUNCTUATED = 0.08
ALONE = 0.3  # The share of passages whose sentences are shown without their neighbours.


class Lesson(NamedTuple):
    """A passage's sentences, and the teacher's states of all their words."""

    sentences: list[list[str]]
    states: Tensor


def choose_lexicon(words: Iterable[str], teacher: Teacher) -> Lexicon:
    """The corpora's words by frequency, then the teacher's other English words and endings."""
    frequent = [word for word, count in Counter(words).most_common() if count >= MIN_COUNT]
    vocabulary = teacher.tokenizer.get_vocab()
    pieces = [piece for piece in sorted(vocabulary, key=vocabulary.__getitem__) if piece.isascii()]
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


class Exercise(NamedTuple):
    """A batch of passages with the teacher's verdicts, at positions that skip the gaps."""

    layout: Layout
    states: Tensor
    starts: Tensor
    lengths: Tensor  # For each likely start, P(start and length).
    spans: Spans
    relations: Tensor


@torch.no_grad()
def _exercise(batch: Sequence[Lesson], lexicon: Lexicon, judge: Head) -> Exercise:
    layout = lexicon.lay_out([lesson.sentences for lesson in batch])
    sentence = layout.sentence[layout.sentence >= 0]
    states = torch.cat([lesson.states for lesson in batch]).float()
    starts = judge.starts(states).sigmoid()
    first, kind = (starts > FLOOR).nonzero(as_tuple=True)
    lengths = judge.lengths(states, sentence, first, kind).exp() * starts[first, kind, None]
    spans, log_chance = judge.propose(states, sentence, FLOOR)
    relations = judge.relate(states, sentence, spans, log_chance)[1].softmax(-1)
    return Exercise(layout, states.half(), starts, lengths, spans, relations)


def exercises(
    lessons: Sequence[Lesson], lexicon: Lexicon, judge: Head, rng: random.Random
) -> Iterator[Exercise]:
    batch: list[Lesson] = []
    for lesson in rng.sample(lessons, len(lessons)):
        shown = _unpunctuated(lesson) if rng.random() < UNPUNCTUATED else lesson
        batch += _apart(shown) if rng.random() < ALONE else [shown]
        if sum(len(part.states) for part in batch) >= BATCH_WORDS:
            yield _exercise(batch, lexicon, judge)
            batch = []


def _unpunctuated(lesson: Lesson) -> Lesson:
    """The student loses the commas and full stops that the teacher had to go by."""
    kept = [
        [not i or word not in ",.;!" for i, word in enumerate(words)] for words in lesson.sentences
    ]
    sentences = [list(compress(*pair)) for pair in zip(lesson.sentences, kept, strict=True)]
    return Lesson(sentences, lesson.states[torch.tensor(list(chain.from_iterable(kept)))])


def _apart(lesson: Lesson) -> list[Lesson]:
    parts = lesson.states.split(list(map(len, lesson.sentences)))
    return [Lesson([words], states) for words, states in zip(lesson.sentences, parts, strict=True)]


class Student(nn.Module):
    """The tagger, with word vectors that are a learnt function of the teacher's."""

    def __init__(self, lexicon: Lexicon, descriptions: Tensor) -> None:
        super().__init__()
        self.lexicon, self.descriptions = lexicon, descriptions.bfloat16()
        self.project = nn.Sequential(
            nn.Linear(descriptions.shape[1], 256), nn.GELU(), nn.Linear(256, WIDTH)
        )
        self.free = nn.Parameter(torch.zeros(FREE_VECTORS, WIDTH))
        self.tagger = Tagger(WIDTH)
        self.imitate = nn.Linear(WIDTH, STATE)

    def vectors(self, entries: Tensor) -> Tensor:
        free = functional.embedding(entries.clamp(max=FREE_VECTORS - 1), self.free)
        with torch.autocast("cpu", torch.bfloat16):
            projected: Tensor = self.project(functional.embedding(entries, self.descriptions))
        return (projected + free * (entries < FREE_VECTORS)[:, None]) * (entries > 0)[:, None]

    def _encode(self, layout: Layout) -> Tensor:
        distinct, index = layout.entries.unique(return_inverse=True)
        padded = functional.pad(distinct, (0, -len(distinct) % 128))  # Fewer kernels to compile.
        vectors = functional.embedding_bag(index, self.vectors(padded), mode="sum").bfloat16()
        with torch.autocast("cpu", torch.bfloat16):
            states: Tensor = self.tagger.encoder(vectors, layout.sentence, layout.passage)
        return states.float()

    def loss(self, exercise: Exercise) -> Tensor:
        """Cross-entropy with each of the teacher's verdicts, and the distance to its states."""
        head, words = self.tagger.head, (exercise.layout.sentence >= 0).nonzero()[:, 0]
        states = self._encode(exercise.layout).index_select(0, words)
        sentence = exercise.layout.sentence[words]
        starts = functional.binary_cross_entropy_with_logits(
            head.starts(states), exercise.starts, reduction="sum"
        )
        lengths = head.lengths(states, sentence, *(exercise.starts > FLOOR).nonzero(as_tuple=True))
        relations = relate(head, states, sentence, exercise.spans)[1].log_softmax(-1)
        matched = (exercise.lengths * lengths).sum() + (exercise.relations * relations).sum()
        distance = functional.mse_loss(self.imitate(states), exercise.states.float())
        return (starts - matched) / len(states) + IMITATION * distance

    @torch.no_grad()
    def weights(self, threshold: float) -> Weights:
        vectors = self.vectors(torch.arange(len(self.descriptions)))
        return Weights(
            self.lexicon, with_meanings(self.lexicon, vectors), self.tagger.eval(), threshold
        )


def distil(student: Student, course: Sequence[Exercise], epochs: int, rng: random.Random) -> None:
    batches = [exercise for _ in range(epochs) for exercise in rng.sample(course, len(course))]
    group = {"params": list(student.parameters()), "lr": 2e-3, "weight_decay": 0.02}
    optimise([group], batches, student.loss)
