"""How much of a planted effect CAESAR and CAML recover, whole and with a part left out.

Usage: python -m benchmarks.effects [USERS]
"""

import sys

from tabulate import tabulate

from tests.support import effects

PLAIN = {"min_tokens": 1, "consensus_weight": 0.0}
"""The planted sentences are short and certain."""


def main(users="400"):
    contexts, concepts = effects.in_contexts(int(users)), effects.with_shared_concepts(int(users))
    fits = {
        "caesar": ("caesar", contexts, {}),
        "caesar, no contexts": ("caesar", effects.without_contexts(contexts), {}),
        "caesar, no supervision": ("caesar", contexts, {"attention_weight": 0.0}),
        "caesar, no rating loss": ("caesar", contexts, {"rating_weight": 0.0}),
        **{name: (name, concepts, PLAIN) for name in ("caml", "caml-c", "caml-g", "caml-r", "nrt")},
    }
    rows = [
        (label, *effects.recovered(name, examples, batch_size=64, **settings))
        for label, (name, examples, settings) in fits.items()
    ]
    print(tabulate(rows, ["", "rating effect", "planted feature named"], floatfmt=".2f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
