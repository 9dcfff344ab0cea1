"""The triplet tagger: a small convolutional encoder under a span-and-pair head.

Both work on one flat run of words, so no time goes on padding. `sentence` numbers each
position's sentence, and is -1 in the gaps that keep one passage from seeing the next.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURE, OPINION = 0, 1
UNRELATED = 3  # A pair's classes are its polarity + 1, and this.
MAX_SPAN = 12
MAX_DISTANCE = 24
DILATIONS = (1, 2, 4, 8, 1, 2, 1)
GAP = max(DILATIONS)
CONTEXT_DEPTH = 3


class Spans(NamedTuple):
    """Runs of words, from `first` to `last` inclusive, each a feature or an opinion."""

    first: Tensor
    kind: Tensor
    last: Tensor


class Wide(nn.Linear):
    """A layer that is large enough to gain from `Tagger.halve`."""

    def forward(self, rows: Tensor) -> Tensor:
        if self.weight.dtype == rows.dtype:
            return super().forward(rows)
        # oneDNN compiles a kernel for each number of rows, so that is rounded up.
        padded = rows.new_zeros(len(rows) + -len(rows) % 64, rows.shape[1], dtype=self.weight.dtype)
        padded[: len(rows)] = rows
        return super().forward(padded)[: len(rows)].to(rows.dtype)


class Head(nn.Module):
    """Finds where spans start, where each ends, and how a feature and an opinion relate."""

    def __init__(self, width: int, pointer: int = 32, pair: int = 96) -> None:
        super().__init__()
        self.starts = nn.Linear(width, 2)
        nn.init.constant_(self.starts.bias, -3.0)
        self.as_first = nn.Linear(width, pointer)
        self.as_last = nn.Linear(width, pointer)
        self.length = nn.Parameter(0.1 * torch.randn(2, MAX_SPAN, pointer))
        self.ends = nn.Linear(pointer, 2)
        self.span = nn.ModuleList(Wide(2 * width, pair) for _ in (FEATURE, OPINION))
        self.distance = nn.Parameter(0.1 * torch.randn(2 * MAX_DISTANCE + 1, pair))
        self.mix = Wide(2 * pair, pair)
        self.relation = nn.Linear(pair, 4)

    def lengths(self, states: Tensor, sentence: Tensor, first: Tensor, kind: Tensor) -> Tensor:
        """log P(length | start) for each start. A span never leaves its sentence."""
        reach = first[:, None] + torch.arange(MAX_SPAN, device=first.device)
        last = reach.clamp(max=len(states) - 1)
        hidden = functional.embedding(last, self.as_last(states))
        hidden = hidden + self.as_first(states[first])[:, None] + self.length.index_select(0, kind)
        scores = self.ends(hidden.relu())
        logits = torch.where(kind[:, None] == FEATURE, scores[..., FEATURE], scores[..., OPINION])
        outside = (reach > last) | (sentence[last] != sentence[first, None])
        return logits.masked_fill(outside, -1e4).log_softmax(-1)

    def propose(self, states: Tensor, sentence: Tensor, floor: float) -> tuple[Spans, Tensor]:
        """The spans more probable than `floor`, and their log-probabilities."""
        starts = self.starts(states).sigmoid() * (sentence >= 0)[:, None]
        first, kind = (starts > floor).nonzero(as_tuple=True)
        chance = starts[first, kind, None] * self.lengths(states, sentence, first, kind).exp()
        row, length = (chance > floor).nonzero(as_tuple=True)
        return Spans(first[row], kind[row], first[row] + length), chance[row, length].log()

    def relate(
        self, states: Tensor, sentence: Tensor, spans: Spans, log_chance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each sentence's (feature first, last, opinion first, last) pairs, and their logits."""
        features, opinions = ((spans.kind == kind).nonzero()[:, 0] for kind in (FEATURE, OPINION))
        home = sentence[spans.first]
        row, column = (home[features, None] == home[opinions]).nonzero(as_tuple=True)
        bounds = torch.stack([spans.first, spans.last], 1)
        pairs = torch.cat([bounds[features[row]], bounds[opinions[column]]], 1)

        edges = functional.embedding(bounds, states).flatten(1)
        feature = self.span[FEATURE](edges[features]).index_select(0, row)
        opinion = self.span[OPINION](edges[opinions]).index_select(0, column)
        gap = (pairs[:, 2] - pairs[:, 1]).clamp(min=0) - (pairs[:, 0] - pairs[:, 3]).clamp(min=0)
        distance = self.distance[gap.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE]
        joint = torch.cat([(feature + opinion + distance).relu(), feature * opinion], 1)
        logits = self.relation(self.mix(joint).relu())
        # A triplet is no likelier than its spans.
        prior = log_chance[features[row]] + log_chance[opinions[column]]
        return pairs, logits + prior[:, None] * (torch.arange(4, device=prior.device) != UNRELATED)

    def forward(self, states: Tensor, sentence: Tensor, floor: float) -> tuple[Tensor, Tensor]:
        """Candidate pairs, and for each the probabilities of polarity -1, 0 and 1."""
        pairs, logits = self.relate(states, sentence, *self.propose(states, sentence, floor))
        return pairs, logits.softmax(-1)[:, :UNRELATED]


class Encoder(nn.Module):
    """Dilated residual convolutions, told midway what the sentence and the passage are about."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.opening = nn.Parameter(0.1 * torch.randn(width))
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (1, 3), padding=(0, step), dilation=(1, step))
            for step in DILATIONS
        )
        self.context = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, sentence: Tensor, passage: Tensor) -> Tensor:
        """`passage` numbers the passage of each sentence."""
        vectors = vectors.to(self.opening.dtype)
        is_word = (sentence >= 0)[:, None].to(vectors.dtype)
        opens = (sentence != sentence.roll(1))[:, None].to(vectors.dtype)
        states = torch.addcmul(vectors, opens, self.opening).mul_(is_word)
        for depth, layer in enumerate(self.layers):
            if depth == CONTEXT_DEPTH:
                states = torch.addcmul(states, self._context(states, sentence, passage), is_word)
            # A run of words is a channels-last image one pixel high, which oneDNN reads in place.
            change = layer(states[None, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0, 0]
            states = torch.addcmul(states, change.relu_(), is_word)
        normalised: Tensor = self.norm(states).float()
        return normalised

    def _context(self, states: Tensor, sentence: Tensor, passage: Tensor) -> Tensor:
        words = (sentence >= 0).nonzero()[:, 0]
        of_sentence = _means(states, words, sentence[words])
        of_passage = _means(of_sentence, torch.arange(len(passage), device=passage.device), passage)
        context = self.context(torch.cat([of_sentence, of_passage[passage]], 1))
        return functional.embedding(sentence.clamp(min=0), context)


def _means(table: Tensor, rows: Tensor, group: Tensor) -> Tensor:
    """The mean of the rows in each group. Groups are consecutive."""
    sizes = group.bincount()
    return functional.embedding_bag(rows, table, sizes.cumsum(0) - sizes, mode="mean")


class Judge(nn.Module):
    """Looks again at each likely pair. There are few, so it can afford to be wide.

    It is where "high" comes to be good of a ceiling and bad of a price.
    """

    def __init__(self, width: int, meaning: int, hidden: int = 192) -> None:
        super().__init__()
        word = 2 * width + meaning
        self.spans = nn.ModuleList(Wide(word + 2 * width, hidden) for _ in (FEATURE, OPINION))
        self.lead_in = Wide(meaning + width, hidden)
        self.verdict = nn.Sequential(
            nn.Dropout(0.2), Wide(2 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, 4)
        )
        self.trust = nn.Parameter(torch.tensor(0.5))

    def describe(self, states: Tensor, words: Tensor, sentence: Tensor, pairs: Tensor) -> Tensor:
        """Each pair's feature, its opinion, and the words that lead up to both."""

        def pooled(table: Tensor, first: Tensor, last: Tensor) -> Tensor:
            places = first[:, None] + torch.arange(MAX_SPAN, device=first.device)
            inside = places <= last[:, None]
            places = places.clamp(0, len(table) - 1)
            inside &= sentence[places] == sentence[pairs[:, :1]]
            sizes = inside.sum(1)
            sums = functional.embedding_bag(
                places[inside], table, sizes.cumsum(0) - sizes, mode="sum"
            )
            return sums / sizes.clamp(min=1).sqrt()[:, None]

        parts = [
            part
            for first, last in (pairs[:, :2].T, pairs[:, 2:].T)
            for part in (
                pooled(words, first, last),
                pooled(states, first, last),
                states[first],
                states[last],
            )
        ]
        start = pairs.amin(1)
        return torch.cat([*parts, pooled(words, (start - MAX_SPAN).clamp(min=0), start - 1)], 1)

    def forward(self, described: Tensor, logits: Tensor) -> Tensor:
        """`logits` are the head's."""
        sizes = [each.in_features for each in (*self.spans, self.lead_in)]
        feature, opinion, lead_in = functional.dropout(described, 0.25, self.training).split(
            sizes, 1
        )
        feature, opinion = self.spans[FEATURE](feature), self.spans[OPINION](opinion)
        joint = [
            (feature + opinion + self.lead_in(lead_in)).relu(),
            feature.tanh() * opinion.tanh(),
        ]
        verdict: Tensor = self.verdict(torch.cat(joint, 1))
        return verdict + self.trust * logits.log_softmax(-1)


class Tagger(nn.Module):
    """Word vectors in, scored triplets out."""

    def __init__(self, width: int, meaning: int = 128) -> None:
        super().__init__()
        self.encoder = Encoder(width)
        self.head = Head(width)
        self.judge = Judge(width, meaning)
        self.width = width
        self.to(memory_format=torch.channels_last)

    def halve(self) -> None:
        """Put the costly layers in bfloat16. What they give is still in single precision."""
        for part in (self.encoder, *(each for each in self.modules() if isinstance(each, Wide))):
            part.bfloat16()

    def candidates(
        self, words: Tensor, sentence: Tensor, passage: Tensor, floor: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The pairs that the head finds likely, as the judge sees them, and the head's logits.

        A word's row is its own vector, and then its meaning.
        """
        states = self.encoder(words[:, : self.width], sentence, passage)
        pairs, logits = self.head.relate(
            states, sentence, *self.head.propose(states, sentence, floor)
        )
        is_likely = logits.softmax(-1)[:, UNRELATED] < 1 - floor
        pairs, logits = pairs[is_likely], logits[is_likely]
        return pairs, self.judge.describe(states, words, sentence, pairs), logits

    def forward(
        self, words: Tensor, sentence: Tensor, passage: Tensor, floor: float
    ) -> tuple[Tensor, Tensor]:
        """Candidate pairs, and for each the probabilities of polarity -1, 0 and 1."""
        pairs, described, logits = self.candidates(words, sentence, passage, floor)
        return pairs, self.judge(described, logits).softmax(-1)[:, :UNRELATED]
