"""Each model recovers the effect of its paper, and each ablation loses the part that it removes."""

import pytest

from tests.support import effects

CONTEXTS, CONCEPTS = effects.in_contexts(users=200), effects.with_shared_concepts(users=200)
SMALL = {"batch_size": 64, "dim": 16, "hidden": 24, "min_tokens": 1, "consensus_weight": 0.0}


@pytest.mark.parametrize(
    ("examples", "settings", "rates", "names"),
    [
        (CONTEXTS, {}, True, True),
        (effects.without_contexts(CONTEXTS), {}, False, False),
        (CONTEXTS, {"attention_weight": 0.0}, True, False),
        (CONTEXTS, {"rating_weight": 0.0}, False, True),
    ],
    ids=["whole", "no contexts", "no supervision", "no rating loss"],
)
def test_caesar_finds_what_a_context_changes(examples, settings, rates, names):
    rating, named = effects.recovered("caesar", examples, batch_size=64, **settings)
    assert rating > 0.5 if rates else rating < 0.1
    assert named > 0.95 if names else named < 0.5


def test_caml_finds_the_concepts_that_a_user_and_an_item_share():
    whole, no_concepts, no_rating, no_text = (
        effects.recovered(name, CONCEPTS, epochs=10, **SMALL)
        for name in ("caml", "caml-c", "caml-g", "caml-r")
    )
    assert min(whole[0], no_text[0]) > 0.35
    assert no_concepts[0] < 0.1
    assert no_rating[0] == pytest.approx(0, abs=1e-3)
    assert min(whole[1], no_rating[1]) > 0.8
    assert no_concepts[1] < 0.75
