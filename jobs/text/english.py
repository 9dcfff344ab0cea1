"""Tells English from other languages, in which the tagger would invent mentions."""

from collections.abc import Container

from torch import Tensor


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# English words that other languages have not borrowed.
_ENGLISH = word_set(
    """the and were are it this that with but not n't very they their our you your my have has had
    be been too really there would from good great nice best love loved friendly clean food room"""
)
# Also Dutch, German or Scandinavian, so weaker signs.
_SHARED = word_set("was is we of to at for bad")
# Frequent in Spanish, Portuguese, French, Italian, German, Dutch or Scandinavian reviews.
_FOREIGN = word_set(
    """el la los las es muy y de del en que con para por pero una un está fue bien bueno buena
    excelente servicio comida habitación muito é com não um uma da mas bom boa le les et est très
    tres était une du des pas avec pour nous mais dans sur bon bonne hôtel chambre accueil il di è
    e molto che ma gli della sono bella bello ottimo der die das und ist sehr war nicht mit ein
    eine wir aber zu gut zimmer het een niet zeer erg heel goed och og är er att på mycket meget
    inte ikke"""
)


def vote(word: str, known: Container[str]) -> int:
    """How strongly a word suggests English. An unknown one may only be a dish or a brand."""
    if word in _ENGLISH:
        return 4
    if word in _SHARED:
        return 2
    if word in _FOREIGN:
        return -2
    return -1 if word.isalpha() and word not in known else 0


def is_english(votes: Tensor, passage: Tensor) -> Tensor:
    """Judges each sentence by its words' votes or, where they are too few, by its passage's."""
    around = passage.bincount(weights=votes)[passage]
    return (votes >= 4) | ((votes >= -1) & (around >= -2))
