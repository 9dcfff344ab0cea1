"""Closed classes of English words, as opinions and needs use them."""

import re
from functools import lru_cache

from whyrec.jobs.text.feature_names import singular, word_set

BLAND = word_set(
    """good great nice fine excellent amazing awesome wonderful fantastic perfect best better love
    loved loves like liked enjoy enjoyed favorite favourite delicious tasty yummy yum delish superb
    outstanding incredible phenomenal fabulous terrific exceptional stellar solid decent lovely
    well recommend recommended impressive brilliant top top-notch cool ok okay bad worst worse poor
    terrible horrible awful disappointing disappointed ideal suitable killer divine heavenly
    downside drawback complaint negative hardly unfortunately"""
)
"""They say that something pleased or did not, and nothing of why."""
DEGREES = word_set(
    """very so really too extremely super quite pretty always incredibly absolutely just rather most
    truly fairly amazingly surprisingly exceptionally relatively somewhat overly totally bit little
    way kinda slightly highly definitely more much"""
)
VAGUE = word_set(
    "dish entree course area evening day order part side piece aspect touch rest job read"
)
"""Nouns that need another word before they name anything."""
NUISANCES = word_set("noise wait hum hiss buzz smell lag latency crowd fee")
"""To praise one of these is to praise how little there is of it."""
NEGATIONS = word_set("not no never without")
FUNCTION_WORDS = word_set(
    """a an the this that these those my our your their its his her some any all i me we us you it
    they them is are was were be been has have had do does did can could would will and or but of in
    on at to for with from by as if than then there here what which who where when how up out about
    want wants need needs looking somewhere something place one lot"""
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_NOT = re.compile(r"\b\w*n't\b|\bcannot\b|\bnon\b")
_HYPHENATED = re.compile(r"\b(wi|a)[-/ ](fi|c)\b")


@lru_cache(maxsize=1 << 16)
def content_words(text: str) -> tuple[str, ...]:
    """In lower case and the singular, without what says nothing. Any negation becomes "not"."""
    text = _HYPHENATED.sub(r"\1\2", _NOT.sub("not", text.lower().replace("’", "'")))
    words = (word.removesuffix("'s") for word in _WORD.findall(text))
    telling = (w for w in words if w not in BLAND and w not in DEGREES and w not in FUNCTION_WORDS)
    return tuple("not" if word in NEGATIONS else singular(word) for word in telling)


@lru_cache(maxsize=1 << 16)
def without_degree(opinion: str) -> str:
    """Turns "a bit too loud" into "loud"."""
    *before, last = opinion.lower().split()
    return last if DEGREES.issuperset(set(before) - {"a"}) else " ".join([*before, last])
