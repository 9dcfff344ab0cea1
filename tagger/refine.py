"""The distilled tagger learns from the labels themselves."""

import random
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import normalize

from tagger.examples import Example, examples, run_together
from tagger.labels import Labelled
from tagger.loss import labelled_loss
from tagger.optimise import optimise
from tagger.patterns import generated
from whyrec.jobs.text.tagger_file import Weights, with_meanings

RUNS = 3
BATCH_WORDS = 1500
GENERATED = 12_000
"""New ones for each epoch."""
FREE_VECTORS = 8000
WORD_DROPOUT = 0.04
DROPOUT = 0.1
Passage = list[Example]


class Pupil(nn.Module):
    """Rare words' vectors move with those of like meaning, since few labels hold them."""

    def __init__(self, start: Weights) -> None:
        super().__init__()
        self.lexicon, self.tagger, width = start.lexicon, start.tagger, start.tagger.width
        self.start, meant = start.vectors[:, :width], start.vectors[:, width:]
        self.descriptions = 3 * torch.cat([normalize(self.start), normalize(meant)], 1)
        self.shift = nn.Sequential(
            nn.Linear(self.descriptions.shape[1], 256), nn.GELU(), nn.Linear(256, width)
        )
        for parameter in self.shift[-1].parameters():
            nn.init.zeros_(parameter)
        self.free = nn.Parameter(torch.zeros(FREE_VECTORS, width))

    def vectors(self, entries: Tensor) -> Tensor:
        free = functional.embedding(entries.clamp(max=FREE_VECTORS - 1), self.free)
        moved = self.shift(self.descriptions[entries]) + free * (entries < FREE_VECTORS)[:, None]
        return (self.start[entries] + moved) * (entries > 0)[:, None]

    def loss(self, batch: Sequence[Passage]) -> Tensor:
        layout = self.lexicon.lay_out([[each.words for each in passage] for passage in batch])
        distinct, index = layout.entries.unique(return_inverse=True)
        vectors = functional.embedding_bag(index, self.vectors(distinct), mode="sum")
        is_shown = torch.rand(len(vectors), 1) > WORD_DROPOUT
        vectors = functional.dropout(vectors * is_shown, DROPOUT)
        states = self.tagger.encoder(vectors, layout.sentence, layout.passage)
        states = functional.dropout(states[layout.sentence >= 0], DROPOUT)
        return labelled_loss(self.tagger.head, states, list(chain.from_iterable(batch)))

    @torch.no_grad()
    def weights(self, threshold: float) -> Weights:
        vectors = self.vectors(torch.arange(len(self.start)))
        return Weights(
            self.lexicon, with_meanings(self.lexicon, vectors), self.tagger.eval(), threshold
        )


def passages(texts: Sequence[tuple[str, Passage]], rng: random.Random) -> Iterator[Passage]:
    """Most labels are of lone sentences, but reviews are read whole. So many get neighbours."""
    passage: Passage = []
    for domain, sentences in sorted(rng.sample(texts, len(texts)), key=lambda text: text[0]):
        if passage and (passage[0].domain != domain or rng.random() < 0.6 or len(sentences) > 2):
            yield run_together(passage, 0.05, rng)
            passage = []
        passage = passage + sentences
    yield passage


def batches(course: Sequence[Passage], rng: random.Random) -> Iterator[list[Passage]]:
    batch: list[Passage] = []
    words = 0
    for passage in rng.sample(course, len(course)):
        batch.append(passage)
        if (words := words + sum(len(each.words) for each in passage)) >= BATCH_WORDS:
            yield batch
            batch, words = [], 0


def refine(start: Weights, sources: Sequence[Labelled], epochs: int, rng: random.Random) -> Weights:
    """The mean of several runs' weights, which keeps more of what the teacher taught."""
    first, *others = runs = [_run(deepcopy(start), sources, epochs, rng) for _ in range(RUNS)]
    layers = [each.tagger.state_dict() for each in runs]
    first.tagger.load_state_dict({n: sum(each[n] for each in layers) / RUNS for n in layers[0]})
    return first._replace(vectors=sum((each.vectors for each in others), first.vectors) / RUNS)


def _run(start: Weights, sources: Sequence[Labelled], epochs: int, rng: random.Random) -> Weights:
    pupil, texts, course = Pupil(start), split(sources), []
    for _ in range(epochs):
        course += batches(list(passages(texts + split(generated(GENERATED, rng)), rng)), rng)
    group = {"params": list(pupil.parameters()), "lr": 1.5e-3, "weight_decay": 0.02}
    optimise([group], course, pupil.loss)
    return pupil.weights(start.threshold)


def split(sources: Iterable[Labelled]) -> list[tuple[str, Passage]]:
    return [(source.domain, list(examples(source))) for source in sources]
