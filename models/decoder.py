"""A GRU that writes one sentence from a condition vector (CAML's Eq. 13 to 15)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from whyrec.models.data import Ragged
from whyrec.models.text import END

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
        return logits.float().log_softmax(-1)

    def surprise(self, states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        """The targets' negative log-likelihood, summed."""
        group = torch.bucketize(targets, targets.new_tensor(self.edges), right=True)
        entries = torch.where(group > 0, self.head_size + group - 1, targets)
        total = -head.gather(1, entries[:, None]).sum()
        for number, (tail, start) in enumerate(zip(self.tails, self.edges, strict=False), 1):
            rows = (group == number).nonzero()[:, 0]
            total += cross_entropy(tail(states[rows]), targets[rows] - start, reduction="sum")
        return total


class Reading(NamedTuple):
    """The decoder's view of true sentences. Positions are packed: there is no padding."""

    surprise: Tensor
    head: Tensor
    """The head's log-probabilities at each position."""
    row: Tensor
    """The example that each position belongs to."""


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

    def read(self, condition: Tensor, sentences: Ragged, words: nn.Embedding) -> Reading:
        """Teacher forcing, on sentences of which none is empty."""
        targets = sentences.padded().long()
        rows = torch.arange(len(targets), device=targets.device)[:, None].expand_as(targets)
        columns = torch.stack([pad(targets[:, :-1], (1, 0), value=END), targets, rows], -1)
        packed = pack_padded_sequence(columns, sentences.lengths.cpu(), True, enforce_sorted=False)
        previous, target, row = packed.data.T.contiguous()
        state, guide = self.start(condition)
        with torch.autocast(state.device.type, torch.bfloat16, self.training and _has_bf16(state)):
            outputs = self._unroll(packed._replace(data=words(previous)), state)  # Eq. 14
            states = self.dropout(outputs + guide.index_select(0, row))
            head = self.softmax(states)  # Eq. 15
            return Reading(self.softmax.surprise(states, head, target), head, row)

    def _unroll(self, inputs: PackedSequence, state: Tensor) -> Tensor:
        """On a CPU, nn.GRU's backward pass fills a gradient for all positions at every step."""
        if state.is_cuda:
            outputs: PackedSequence = self.gru(inputs, state[None])[0]
            return outputs.data
        states = [state[inputs.sorted_indices]]
        for step in inputs.data.split(inputs.batch_sizes.tolist()):
            states.append(torch.gru_cell(step, states[-1][: len(step)], *self.gru.parameters()))
        return torch.cat(states[1:])

    def step(self, previous: Tensor, state: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        """From the last word's embedding to the log-probabilities of the head's words."""
        state = self.gru(previous[None], state[None])[1][0]
        return self.softmax(state + guide)[:, : self.softmax.head_size], state


def _has_bf16(tensor: Tensor) -> bool:
    """In hardware it multiplies matrices four times as fast; emulated, it is far slower."""
    if tensor.is_cuda:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
