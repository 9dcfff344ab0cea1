"""The tagger's pretrained word vectors, for models that compare phrases by meaning."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from whyrec.jobs.text.mentions import shipped
from whyrec.jobs.text.sentences import words


def phrase_vectors(phrases: Sequence[str]) -> Tensor:
    """The mean of each phrase's words, at unit length; zero for a phrase without words."""
    lexicon, vectors, tagger, _ = shipped()
    vectors = vectors[:, : tagger.width]
    sums = torch.zeros(len(phrases), vectors.shape[1])
    written = [words(phrase) for phrase in phrases]
    if any(written):
        entries, phrase, *_ = lexicon.lay_out([written])
        is_word = phrase >= 0
        sums.index_add_(0, phrase[is_word], embedding_bag(entries[is_word], vectors, mode="sum"))
    return normalize(sums)
