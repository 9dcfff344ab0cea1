"""Tells English sentences from others, in which the tagger would invent mentions."""

from collections.abc import Container, Sequence


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ENGLISH = word_set(
    """the and was were are is it this that with for but not n't very they their we our you your
    my have has had of to at be been too really there would from"""
)
# Frequent in Spanish, Portuguese, French, Italian, German, Dutch or Scandinavian; not in English.
_FOREIGN = word_set(
    """el la los las es muy y de del en que con para por pero una un está fue bien bueno buena
    muito é com não um uma da mas bom boa le les et est très tres était une du des pas avec
    pour nous mais dans sur bon bonne il di è e molto che non ma gli della sono bella bello der
    die das und ist sehr war nicht mit ein eine wir aber zu im gut het een van niet zeer erg heel
    och og är er att på mycket meget inte ikke"""
)


def is_english(words: Sequence[str], lexicon: Container[str]) -> bool:
    """Weighs English function words against foreign ones and unknown words.

    Function words are scarce in a title, where a lone unknown word is more likely a dish or a
    brand than another language.
    """
    english = len(_ENGLISH.intersection(words))
    foreign = len(_FOREIGN.intersection(words))
    if english > foreign + 1:
        return True
    unknown = sum(word.isalpha() and word not in lexicon for word in words)
    return 2 * foreign + unknown <= 4 * english + 1
