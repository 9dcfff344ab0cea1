"""Tells English from other languages, in which the tagger would invent mentions."""

from collections.abc import Container

from torch import Tensor

from whyrec.jobs.text.feature_names import word_set

# English words that other languages have not borrowed, with complaint as well covered as praise.
_ENGLISH = word_set(
    """the and were are it this that with but not n't very they their our you your my have has had
    be been too really there would from food room rooms
    good great nice best love loved friendly clean fantastic amazing awesome delicious tasty helpful
    poor awful nasty worst hate hated unfriendly dirty disgusting disappointing overpriced bland
    noisy slow unhelpful"""
)
# Also words of another language, so weaker signs.
_SHARED = word_set("was is in we of to at for bad excellent terrible horrible rude")
# Foreign, but English has them too, mostly in places and dishes: "Las Vegas", "pico de gallo".
_BORROWED = word_set(
    "el la los las y de del en con da le les du des sur bon il di e della bella die war gut pour"
)
# Frequent in Spanish, Portuguese, French, Italian, German, Dutch or Scandinavian reviews.
_FOREIGN = word_set(
    """es muy que para por pero una un está fue bien bueno buena excelente servicio comida amable
    habitación habitaciones ubicación limpio sucio malo mala muito é com não um uma mas bom boa
    ótimo péssimo atendimento et est très tres était une pas avec nous mais dans bonne hôtel chambre
    accueil mauvais è molto che ma gli sono bello ottimo ottima pessimo personale posizione der das
    und ist sehr nicht mit ein eine wir aber zu zimmer freundlich sauber schlecht het een niet zeer
    erg heel goed kamer kamers prima personeel vriendelijk slecht och og är er att på mycket meget
    inte ikke"""
)


def vote(word: str, known: Container[str]) -> int:
    """How strongly a word suggests English. An unknown one may only be a dish or a brand."""
    if word in _ENGLISH:
        return 4
    if word in _SHARED:
        return 1
    if word in _FOREIGN:
        return -3
    return -1 if word in _BORROWED or (word.isalpha() and word not in known) else 0


def is_english(votes: Tensor, passage: Tensor) -> Tensor:
    """Judges each sentence by its words' votes or, where they are too few, by its passage's."""
    around = passage.bincount(weights=votes)[passage]
    return (votes >= 4) | ((votes >= -1) & (around >= -2))
