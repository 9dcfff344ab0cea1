"""A GRU that writes one sentence from a condition vector (CAML's Eq. 13 to 15)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from whyrec.models import devices
from whyrec.models.data.dataset import UNKNOWN, Ragged
from whyrec.models.data.tokens import END

TAIL_CUTS = (4_000, 12_000)
"""Where the words beyond the head are cut into groups, each with a narrower projection."""


class TwoLevelSoftmax(nn.Module):
    """An adaptive softmax (Grave et al., 2017) whose head is computed once for all its uses.

    Tokens below `head_size` are scored directly. Each group of rarer ones has one more entry in
    the head, and a softmax of its own that only the rows which need it pay for.
    """

    def __init__(self, hidden: int, tokens: int, head_size: int) -> None:
        super().__init__()
        self.head_size = min(head_size, tokens)
        self.edges = sorted({min(self.head_size + cut, tokens) for cut in (0, *TAIL_CUTS, tokens)})
        self.bounds = nn.Buffer(torch.tensor(self.edges), persistent=False)
        self.head = nn.Linear(hidden, self.head_size + len(self.edges) - 1)
        self.tails = nn.ModuleList()
        for group, (start, end) in enumerate(zip(self.edges, self.edges[1:], strict=False)):
            width = max(hidden // (4 << group), 1)
            self.tails.append(
                nn.Sequential(nn.Linear(hidden, width), nn.Linear(width, end - start))
            )

    def forward(self, states: Tensor) -> Tensor:
        """The head's log-probabilities."""
        logits: Tensor = self.head(states)
        return logits.log_softmax(-1)

    def entries(self, targets: Tensor) -> Tensor:
        """Where the head scores each target, or its group."""
        group = torch.bucketize(targets, self.bounds, right=True)
        return torch.where(group > 0, self.head_size + group - 1, targets)

    def surprise(self, states: Tensor, of_entries: Tensor, targets: Tensor) -> Tensor:
        """The targets' negative log-likelihood, summed. UNKNOWN is padding."""
        group = torch.bucketize(targets, self.bounds, right=True)
        total = -(of_entries * (targets != UNKNOWN)).sum()
        for number, (tail, start) in enumerate(zip(self.tails, self.edges, strict=False), 1):
            rows = devices.rows_to_compute(group == number)
            own = (targets - start).where(group == number, -1)[rows]
            total = total + cross_entropy(tail(states[rows]), own, ignore_index=-1, reduction="sum")
        return total


class Reading(NamedTuple):
    """The decoder's view of true sentences. Positions are packed, on a CPU without padding."""

    surprise: Tensor
    watched: Tensor
    """At each position, the log-probabilities of its example's watched tokens."""
    row: Tensor
    """The example that each position belongs to; for padding, one past the last."""


class Decoder(nn.Module):
    def __init__(
        self, condition: int, dim: int, softmax: TwoLevelSoftmax, dropout: float, guided: bool
    ) -> None:
        super().__init__()
        hidden = softmax.head.in_features
        self.initial = nn.Linear(condition, hidden)
        self.guide = nn.Linear(condition, hidden) if guided else None
        self.gru = nn.GRU(dim, hidden)
        self.dropout, self.softmax = nn.Dropout(dropout), softmax

    def start(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        """The first state, and what is added to every state before the softmax."""
        state = self.initial(condition).tanh()  # Eq. 13
        return state, self.guide(condition) if self.guide else torch.zeros_like(state)

    def read(
        self,
        condition: Tensor,
        sentences: Ragged,
        words: nn.Embedding,
        watched: Tensor | None = None,
    ) -> Reading:
        """Teacher forcing. On a CPU, no sentence may be empty. `watched` are tokens of the head."""
        targets = sentences.padded().long()
        rows = torch.arange(len(targets), device=targets.device)[:, None].expand_as(targets)
        columns = torch.stack([pad(targets[:, :-1], (1, 0), value=END), targets, rows], -1)
        packed = _pack(columns, sentences.lengths)
        previous, target, row = packed.data.T.contiguous()
        state, guide = self.start(condition)
        outputs = self._unroll(packed._replace(data=words(previous)), state)  # Eq. 14
        states = self.dropout(outputs + guide.index_select(0, row))
        # One gather, since each fills a gradient as large as the head at every position.
        wanted = [self.softmax.entries(target), *([] if watched is None else [watched[row]])]
        with devices.low_precision(state.device, self.training):
            head = self.softmax(states).gather(1, torch.column_stack(wanted)).to(state)  # Eq. 15
            surprise = self.softmax.surprise(states, head[:, 0], target)
        return Reading(surprise, head[:, 1:], row.where(target != UNKNOWN, len(targets)))

    def _unroll(self, inputs: PackedSequence, state: Tensor) -> Tensor:
        """On a CPU, nn.GRU's backward pass fills a gradient for all positions at every step."""
        if devices.fixes_shapes(state.device):
            steps = inputs.data.unflatten(0, (-1, len(state)))
            outputs: Tensor = self.gru(steps, state[None])[0]
            return outputs.flatten(0, 1)
        states = [state[inputs.sorted_indices]]
        for step in inputs.data.split(inputs.batch_sizes.tolist()):
            states.append(torch.gru_cell(step, states[-1][: len(step)], *self.gru.parameters()))
        return torch.cat(states[1:])

    def begin(self, condition: Tensor) -> Tensor:
        return torch.cat(self.start(condition), 1)

    def step(self, previous: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        state, guide = memory.chunk(2, 1)
        state = torch.gru_cell(previous, state, *self.gru.parameters())
        words = self.softmax(state + guide)[:, : self.softmax.head_size]
        return words, torch.cat([state, guide], 1)


def _pack(padded: Tensor, lengths: Tensor) -> PackedSequence:
    if devices.fixes_shapes(padded.device):
        rows, width = padded.shape[:2]
        return PackedSequence(padded.transpose(0, 1).flatten(0, 1), torch.full([width], rows))
    return pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
