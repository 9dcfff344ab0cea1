"""Whom a trip was with, from a site's label in any of several languages."""

import re
from functools import lru_cache

from whyrec.jobs.ingest.parsing.places import folded

# English, German, French, Spanish, Portuguese, Italian and Dutch, without accents.
_WORDS = {
    "couples": "couples?|partners?|spouse|wife|husband|(?:girl|boy)friend|romantic|romance"
    "|honeymoon|significant|paare?|parejas?|casal|casais|coppi[ae]|stel|stellen|koppel",
    "family": "famil(?:y|ies|ien?|les?|ias?)|famigli[ae]|famili(?:enurlaub|enreise)|gezin|child"
    "|children|kids?|teens|teenagers|parents|kindern?|kinderen|enfants|ninos|criancas|bambini",
    "business": "business|work|colleagues?|co-?workers?|corporate|conference|geschaft\\w+"
    "|dienstreise|affaires|travail|professionnel|negocios?|trabajo|trabalho|affari|lavoro|zakelijk"
    "|zakenreis",
    "friends": "friends?|groups?|freunden?|gruppe|amie?s|groupe|amig[oa]s|grupo|amic(?:i|he)"
    "|gruppo|vrienden|groep",
    "solo": "solo|alone|single|myself|allein\\w*|seule?|sola|solitario|sozinh[oa]"
    "|individual|alleen",
}
_KINDS = {kind: re.compile(rf"\b(?:{words})\b") for kind, words in _WORDS.items()}
_DENIED = re.compile(
    r"\b(?:no|not|non|without|w/o|ohne|nicht|keine?|sans|pas|sin|sem|nao|senza|zonder|niet)\b[^,;]*"
    r"|\w+[ -]free\b"
)
# "Business partner", "Work friends", "Solo business trip", "Couple with kids".
_SETTLED = {
    frozenset(["business", "couples"]): "business",
    frozenset(["business", "friends"]): "business",
    frozenset(["business", "solo"]): "business",
    frozenset(["family", "couples"]): "family",
}


@lru_cache(maxsize=1024)
def companion(label: str) -> str | None:
    """None for a label that names no kind of trip, or two."""
    words = _DENIED.sub("", folded(label).replace("_", " "))
    kinds = frozenset(kind for kind, pattern in _KINDS.items() if pattern.search(words))
    return min(kinds) if len(kinds) == 1 else _SETTLED.get(kinds)
