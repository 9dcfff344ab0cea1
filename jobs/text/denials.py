"""Praise that the words around it take back, which the tagger can miss."""

import re

THUMB_DOWN = "👎"

_NOT = r"n ?['’`´] ?t\b|\b(?:not|cannot|cant|dont|didnt|wouldnt)\b"
_DEGREE = r"(?:\s+(?:very|really|that|all|too|overly|exactly|particularly|especially)){0,2}\s*$"
_PAIRED = r"(?:\s+\w+\s+(?:and|or))?"
_SUBJECT = r"(?:\s+(?!(?:enough|how|more|much|but|because|so|as|since|it|they|i|we)\b)\w+){1,6}"
_IS = r"\s+(?:is|are|was|were)"

# Matches a lower-cased sentence that may hold a denial. Few do, so the rest pay only for this.
MAY_DENY = re.compile(
    rf"nor |anything but|far from|t (?:say|call|think)|ould (?:be|hav)|{THUMB_DOWN}"
)
_REVERSAL = re.compile(
    rf"""\b(?:
        far\ from
      | anything\ but {_PAIRED}
      | (?:should|could)\ (?:be|have\ been)\ (?:(?:a\ bit|a\ little|a\ lot|much)\ )?more {_PAIRED}
    ){_DEGREE}""",
    re.VERBOSE | re.IGNORECASE,
)
_DOUBT = re.compile(
    rf"(?:\bneither{_SUBJECT}\s+nor{_SUBJECT}{_IS}"
    rf"|(?:{_NOT}) (?:(?:say|think){_SUBJECT}{_IS}{_PAIRED}|call{_SUBJECT})){_DEGREE}",
    re.IGNORECASE,
)
_THUMBED = re.compile(rf"(?:{_IS})?[\s:-]*{THUMB_DOWN}", re.IGNORECASE)
# A negation earlier in the clause makes "anything but" and "could be more" praise again.
_NEGATED = re.compile(
    rf"(?:{_NOT}|\b(?:never|no|nobody|none|nothing|how|doubt)\b)(?:(?!\bbut\b)[^,;:])*$",
    re.IGNORECASE,
)


def reversal(before: str) -> str:
    """The end of `before` that turns the praise after it into a complaint, or nothing."""
    cue = _REVERSAL.search(before)
    return cue[0] if cue and not _NEGATED.search(before, 0, cue.start()) else ""


def is_doubted(before: str) -> bool:
    """Whether the praise after `before` is one that the writer declines to give."""
    return bool(_DOUBT.search(before))


def is_thumbed_down(after: str) -> bool:
    """Whether the feature that `after` follows gets a thumb down."""
    return bool(_THUMBED.match(after))
