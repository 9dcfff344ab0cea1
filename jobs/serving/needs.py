"""What a search asks for: "quiet, with good wifi" is two needs."""

import re
from collections.abc import Container
from typing import NamedTuple

from whyrec.errors import WhyrecError
from whyrec.jobs.text.word_classes import content_words
from whyrec.models.data.item_words import GENERIC

MAX_NEEDS, MAX_CHARACTERS = 8, 500
_BETWEEN = re.compile(r"[,;]|\b(?:and|with|but|that|which|plus)\b|(?=\b(?:for|without)\b)", re.I)
_ALIKE = """wifi internet, service staff, price value, atmosphere ambience vibe, gym fitness,
    patio terrace, dog pet, child kid kids family, quiet peaceful calm tranquil, clean spotless
    immaculate, fast quick prompt speedy, cheap inexpensive affordable, cozy cosy homey, spacious
    roomy, durable sturdy, romantic intimate, friendly welcoming, big large huge generous"""
SYNONYMS = {word: words for words in map(str.split, _ALIKE.split(",")) for word in words}
"""Common needs whose vectors lie no nearer to each other than to their opposites."""
OPPOSITES = {
    **dict.fromkeys(["noisy", "noise", "loud"], "quiet"),
    **dict.fromkeys(["expensive", "pricey", "overpriced"], "cheap"),
    "dirty": "clean",
    "slow": "fast",
    "rude": "friendly",
    "cramped": "spacious",
}
"""What meets a need for less of each. Other negations are met only by reviews that negate."""
_PAIR = re.compile(r"(\w+) (?:and|&|n) (?=(\w+))")


class Need(NamedTuple):
    text: str
    words: tuple[str, ...]
    is_negated: bool
    is_purpose: bool
    """As in "for children"."""


def needs(query: str, pairs: Container[str] = ()) -> list[Need]:
    """`pairs` are single things with an "and" in them, such as "fish and chips"."""
    if len(query) > MAX_CHARACTERS:
        raise WhyrecError(f"A search may have up to {MAX_CHARACTERS} characters.")

    def unsplit(pair: re.Match[str]) -> str:
        return (
            f"{pair[1]} & "
            if " and ".join(content_words(f"{pair[1]} {pair[2]}")) in pairs
            else pair[0]
        )

    parts = _BETWEEN.split(_PAIR.sub(unsplit, query))
    found = [need for text in parts if (need := _need(text.strip())).words]
    if not 0 < len(found) <= MAX_NEEDS:
        raise WhyrecError(f'Name from 1 to {MAX_NEEDS} needs, as in "quiet, with good wifi".')
    return found


def _need(text: str) -> Need:
    words = [word for word in content_words(text) if word not in GENERIC]
    negations = {"not", "free"} if "free" in words[1:] else {"not"}  # "gluten free", "free wifi"
    wanted = tuple(word for word in words if word not in negations)
    is_negated = len(wanted) < len(words)
    if is_negated and wanted and wanted[0] in OPPOSITES:
        wanted, is_negated = (OPPOSITES[wanted[0]], *wanted[1:]), False
    return Need(text, wanted, is_negated, text.lower().startswith("for "))
