"""Tokens as integers, and generated tokens as prose."""

import re
from collections.abc import Iterable, Mapping

RESERVED = ("<unk>", "</s>")
RARE, END = 1, 2
"""The numbers of the reserved tokens: any word outside the vocabulary, and a sentence's edge."""
FIRST_CONCEPT = 1 + len(RESERVED)
"""Concepts are numbered next, then the other tokens from the most frequent down."""
MAX_TOKENS = 30
"""A review is known by this many opening tokens and as many concepts; a sentence is no longer."""

_SPACE_TO_DROP = re.compile(r" (?=[.,!?;:%)\]/])|(?<=[(\[$#/]) ")
_QUOTED = re.compile(r'" ([^"]*) "')


def readable(tokens: Iterable[str], spellings: Mapping[str, str]) -> str:
    """A sentence with normal spacing, capitals and a full stop."""
    words = (spellings.get(word, word) for token in tokens for word in token.split())
    text = _QUOTED.sub(r'"\1"', _SPACE_TO_DROP.sub("", " ".join(words))).rstrip(",;:- ")
    text = re.sub(r"\bi\b(?![-.]\w)", "I", text)
    return text[:1].upper() + text[1:] + "." * text[-1:].isalnum()
