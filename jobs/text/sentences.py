"""Sentences and tokens of review prose, tidy or not."""

import re
from collections.abc import Iterator

MAX_SENTENCE_CHARACTERS = 600

_NO_ABBREVIATION = r"(?<!\.[a-z]\.)(?<!\b(?:mr|ms|dr|st|mt|ft|vs|oz|lb)\.)(?<!\bmrs\.)"
_BOUNDARY = re.compile(
    rf"""[.!?…。\n\r] {_NO_ABBREVIATION} (?:
        (?<=[\n\r。])
      | (?<=[!?]) (?:\ ?[!?.]){{0,30}}+ (?:["”'](?!\w))?+ (?!\ ?[,)])  # Not inside "(twice!)".
      | (?<=[.…]) (?=\ ?(?-i:[A-Z][a-z\ ]))                       # Any dot before a capital.
      | (?<=\.) (?<!\.\.)(?<!\.\ \.)(?<!\.\ \ \.)(?!\ {{0,2}}\.)  # A dot that is no ellipsis,
            (?!(?<=\d\ \.)\ \d) ["”')]?+ (?=\s)                   # nor the one in "3 . 5".
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# Contractions split alike however they are spaced: "didn't", "did n't", "didn ' t".
_WORD = re.compile(
    r"""\s*+(?:
        [^\W_]{1,30}+ (?!\ ?['’`´]\ ?[tT]\b)
      | [nN]\ ?['’`´]\ ?[tT]\b | [^\W_]{1,30}(?=[nN]\ ?['’`´]) | [^\W_]{1,30}
      | ['’`´]\ ?(?i:s|d|m|re|ve|ll)\b
      | \S
    )""",
    re.VERBOSE,
)
_TOKEN = re.compile(r"\w{1,30}+(?:(?:['-]|(?<=\d)[.,:](?=\d))\w{1,30}+){0,4}+|\.{3}|\S")
_APOSTROPHES = str.maketrans("’`´", "'''")


def sentences(text: str) -> Iterator[str]:
    """The text's sentences as written. A run-on one comes in parts of bounded length."""
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        yield from _parts(text, start, boundary.end())
        start = boundary.end()
    yield from _parts(text, start, len(text))


def _parts(text: str, start: int, end: int) -> Iterator[str]:
    while start < end:
        cut = end if end - start <= MAX_SENTENCE_CHARACTERS else _pause(text, start)
        if part := text[start:cut].strip():
            yield part
        start = cut


def _pause(text: str, start: int) -> int:
    """Where to cut a run-on sentence: after its last comma in reach, or else its last space."""
    limit = start + MAX_SENTENCE_CHARACTERS
    halfway = (start + limit) // 2
    return text.rfind(",", halfway, limit) + 1 or text.rfind(" ", halfway, limit) + 1 or limit


def words(sentence: str) -> list[str]:
    """The tagger's units. Each keeps its leading space, so joining a run gives it as written."""
    return _WORD.findall(sentence.rstrip())


def spelling(word: str) -> str:
    """One form for a word, whatever its case and spacing: "N ’ T" is "n't"."""
    return "".join(word.split()).lower().translate(_APOSTROPHES)


def tokens(text: str) -> list[str]:
    """Lower-cased tokens for language models. "didn't", "check-in" and "3.5" stay whole."""
    return _TOKEN.findall(text.lower().replace("’", "'"))
